"""What conftest.py and the tests both need."""

import dataclasses
import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
GITEE_TOKEN = "gitee-token-MARKER-0123456789"


@dataclasses.dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)
