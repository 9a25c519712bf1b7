"""Chooses between local spiders and spiders on Ray."""

from dewline.model.settings import Settings
from dewline.spider.pool import LocalPool, SpiderPool


def open_pool(settings: Settings) -> SpiderPool:
    if settings.ray:
        from dewline.cluster.pool import RayPool

        return RayPool(settings)
    pool = LocalPool(settings)
    pool.start()
    return pool
