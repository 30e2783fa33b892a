"""What the tours of `informers-examples demo` share.

async def tour(keep: bool) -> None:
    stage = Stage("A title", "What this tour shows.")
    async with local_cluster(stage) as local:
        stage.step("The first step")
        await stage.until(lambda: ..., "what is then true")
        stage.finish()
        if keep:
            await stage.keep(local.kubectl("get", "pods"))
"""

from .local import LocalCluster, local_cluster
from .stage import Stage, TourFailed, View

__all__ = ["LocalCluster", "Stage", "TourFailed", "View", "local_cluster"]
