"""YCSB's six core workloads, as its authors publish them."""

from typing import NamedTuple

RATES = {"ops_per_s": "ops/s"}
SECTIONS = {  # what YCSB's results call each operation
    "read": "READ",
    "update": "UPDATE",
    "insert": "INSERT",
    "scan": "SCAN",
    "read_modify_write": "READ-MODIFY-WRITE",
}


class Workload(NamedTuple):
    mix: dict[str, float]
    keys: str = "zipfian"

    def properties(self) -> dict[str, str]:
        """What its file says, apart from the counts."""
        shares = dict.fromkeys(("read", "update", "scan", "insert"), 0.0) | self.mix
        scans = {"maxscanlength": "100", "scanlengthdistribution": "uniform"} if "scan" in self.mix else {}
        return {
            "workload": "site.ycsb.workloads.CoreWorkload",
            "readallfields": "true",
            "requestdistribution": self.keys,
            **{f"{name.replace('_', '')}proportion": f"{share:g}" for name, share in shares.items()},
            **scans,
        }

    def operations(self) -> list[str]:
        """YCSB also times the update inside a read-modify-write."""
        return [*self.mix, *(["update"] if "read_modify_write" in self.mix else [])]


WORKLOADS = {
    "a": Workload({"read": 0.5, "update": 0.5}),
    "b": Workload({"read": 0.95, "update": 0.05}),
    "c": Workload({"read": 1}),
    "d": Workload({"read": 0.95, "insert": 0.05}, "latest"),
    "e": Workload({"scan": 0.95, "insert": 0.05}),
    "f": Workload({"read": 0.5, "read_modify_write": 0.5}),
}
