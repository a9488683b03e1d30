"""The backend that docs/stores.md builds, taken from the page itself."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "stores.md"
(SOURCE,) = [
    block
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    if "class TableStore" in block
]
_names = {"__name__": __name__}
exec(SOURCE, _names)
TableStore = _names["TableStore"]
