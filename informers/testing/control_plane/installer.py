"""A script that installs conda packages: `installer.py PREFIX SPEC...`.

It has a process of its own so that Ctrl-C ends it at once and its native threads end with it.
"""

import asyncio
import os
import sys


async def install(prefix: str, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=True)


def main() -> int:
    try:
        asyncio.run(install(sys.argv[1], sys.argv[2:]))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        print(error, flush=True)  # stdout reaches the caller; stderr shows the progress bar
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # rattler's threads can outlive the interpreter and crash its shutdown
