"""Setup functions for the commands. $BACKUP_GROUP gives each test a kind of its own."""

import os

from informers.api.apps_v1 import Deployment, ReplicaSet
from informers.api.core_v1 import ConfigMap, Pod, Secret
from tests.webhooks.support import backups, refuse, stamp


def guard(manager):
    manager.mutator(ConfigMap, stamp)


def guard_everything(manager):
    for cls in (Deployment, ReplicaSet, Pod, Secret, ConfigMap):
        manager.validator(cls, refuse)


def whole(manager):
    kinds = backups(os.environ["BACKUP_GROUP"])
    kinds.stored_as_v1(manager)
    manager.informer(kinds.V2)
    guard(manager)


def stored_as_v2(manager):
    backups(os.environ["BACKUP_GROUP"]).stored_as_v2(manager)


def only_v1(manager):
    manager.crd(backups(os.environ["BACKUP_GROUP"]).V1)
