"""A deduplicating, delaying, rate-limited work queue for asyncio."""

from workqueue.limiters import Exponential, FastSlow, Jitter, Limiter, MaxOf, MaxWait, TokenBucket
from workqueue.metrics import KeyStatus, Statistics
from workqueue.queue import Queue, QueueClosed
from workqueue.workers import serve

__all__ = [
    "Exponential",
    "FastSlow",
    "Jitter",
    "KeyStatus",
    "Limiter",
    "MaxOf",
    "MaxWait",
    "Queue",
    "QueueClosed",
    "Statistics",
    "TokenBucket",
    "serve",
]
