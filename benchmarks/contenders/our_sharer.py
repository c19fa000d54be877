"""volumectl: a sharded controller whose passes never stop. Each waits, or with `--compute` computes."""

import asyncio

from volumectl import Key, Manager, Object, Result


class ConfigMap(Object, api_version="v1"):
    pass


manager = Manager("sharer", metrics_bind_address="127.0.0.1:0", health_probe_bind_address="0")
manager.flags.add_argument("--compute", action="store_true")
maps = manager.informer(ConfigMap, labels="job")


@manager.controller(maps, sharded=True)
async def work(key: Key) -> Result:
    if COMPUTES:
        sum(each * each for each in range(100_000))
    await asyncio.sleep(0 if COMPUTES else 0.05)
    return Result(requeue_after=0.01)


if __name__ == "__main__":
    COMPUTES = manager.flags.parse_args().compute
    manager.main()
