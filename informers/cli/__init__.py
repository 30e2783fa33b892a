"""Parts for building your own click commands, with the flags and manners of `informers`."""

from informers.cli.commands import async_command
from informers.cli.options import ClusterOptions, cluster_options, namespace_options
from informers.cli.run import manager_command
from informers.schema.documents import read_documents
from informers.schema.yaml_text import dump_documents
from informers.text import printable

__all__ = [
    "ClusterOptions",
    "async_command",
    "cluster_options",
    "dump_documents",
    "manager_command",
    "namespace_options",
    "printable",
    "read_documents",
]
