"""Write the JSON Schemas under topics/ afresh, after a change to the types that they describe."""

import json
from pathlib import Path

from mhui_stream.results.schemas import json_schema

for name in ("transaction", "result", "job"):
    path = Path(__file__).parents[1] / "topics" / f"{name}.schema.json"
    path.write_text(json.dumps(json_schema(name), indent=2) + "\n")
