"""YCSB's keys in Redis or Valkey: a hash for each record, and one sorted set of their names."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from metax_bench.databases.address import Address
from metax_bench.databases.stores import CHECK_ADDRESS, CONNECT_S, SILENCE_S, DatabaseError, Store, check_installed
from metax_bench.errors import SettingsError

INDEX = "_indices"
CHANNEL = "metax-bench"
BATCH = 5000
_RECORD = re.compile(rb"user[0-9]+")
_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def record_names(count: int) -> list[str]:
    """The names that YCSB gives its first records: each has the FNV-1a hash of its number."""
    import numpy as np

    numbers, hashes = np.arange(count, dtype=np.uint64), np.full(count, _FNV_OFFSET, np.uint64)
    for shift in range(0, 64, 8):
        hashes = (hashes ^ (numbers >> shift & 0xFF)) * _FNV_PRIME
    return [f"user{value}" for value in np.abs(hashes.view(np.int64)).tolist()]


class Redis(Store):
    def __init__(self, address: Address, records: int) -> None:
        super().__init__(address)
        check_installed("redis")
        if address.name not in ("", "0") or address.user not in ("", "default") or address.options:
            raise SettingsError("YCSB can use only Redis's database 0, as the default user, and takes no options.")
        self._records = records

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Any]:
        import redis

        at, waits = self.address, {"socket_connect_timeout": CONNECT_S, "socket_timeout": SILENCE_S}
        pool = redis.ConnectionPool(host=at.host, port=at.port, password=at.password or None, protocol=2, **waits)  # type: ignore[arg-type]
        try:
            yield redis.Redis(connection_pool=pool)
        except redis.RedisError as error:
            raise DatabaseError(at, error, CHECK_ADDRESS) from None
        finally:
            pool.disconnect()

    def _info(self) -> dict[str, Any]:
        with self._connection() as server:
            return dict(server.info())

    def describe(self) -> tuple[str, str]:
        info = self._info()
        if info.get("cluster_enabled"):
            raise SettingsError(f"{self.address} is a node of a cluster. Name a server that stands alone.")
        system = "valkey" if "valkey_version" in info else "redis"
        return f"{system}-{info.get(f'{system}_version')}", f"appendonly={'yes' if info.get('aof_enabled') else 'no'}"

    def held(self) -> list[str]:
        with self._connection() as server:
            records = {key.decode() for key in server.scan_iter("user[0-9]*", BATCH) if _RECORD.fullmatch(key)}
            return [*([INDEX] if server.exists(INDEX) else []), *sorted(records)]

    def _own(self) -> list[str]:
        """An application's user42 is reason to ask first, but YCSB never writes that name, so it is never deleted."""
        held = set(self.held())
        return [key for key in (INDEX, *record_names(self._records + len(held) + BATCH)) if key in held]

    def clear(self) -> None:
        own = self._own()
        with self._connection() as server:
            while own:  # the last first, so that what an interrupt leaves is found again
                server.delete(*own[-BATCH:])
                del own[-BATCH:]

    def mark(self, mark: str) -> None:
        """YCSB's scans go upwards from a finite score, so none meets it."""
        with self._connection() as server:
            server.zadd(INDEX, {mark: "-inf"})

    def is_marked(self, mark: str) -> bool:
        with self._connection() as server:
            return server.type(INDEX) == b"zset" and server.zscore(INDEX, mark) is not None

    @contextlib.contextmanager
    def lock(self) -> Iterator[bool]:
        """A run listens on a channel, which writes no key."""
        with self._connection() as server, server.pubsub() as listener:
            listener.subscribe(CHANNEL)
            listener.get_message(timeout=CONNECT_S)
            try:
                yield server.pubsub_numsub(CHANNEL)[0][1] == 1
            finally:
                with contextlib.suppress(Exception):  # the server may be gone
                    listener.unsubscribe()
                    listener.get_message(timeout=CONNECT_S)

    def check_harmless(self) -> None:
        info = self._info()
        if info.get("maxmemory") and (policy := info.get("maxmemory_policy")) != "noeviction":
            keys = sum(counts["keys"] for name, counts in info.items() if re.fullmatch(r"db\d+", name))
            if keys > len(self._own()):
                raise SettingsError(
                    f"{self.address} holds other keys, which YCSB's records could push out: its maxmemory-policy is "
                    f"{policy}. Name an empty server, or set the policy to noeviction."
                )

    def count(self) -> int:
        """Of the records that were loaded, since the index still names one that has been evicted."""
        names = record_names(self._records)
        with self._connection() as server:
            present = sum(server.exists(*names[start : start + BATCH]) for start in range(0, len(names), BATCH))
            return int(min(present, server.zcount(INDEX, "(-inf", "+inf")))
