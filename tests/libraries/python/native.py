"""`python3 native.py CASE`: the handler, on CPython."""

import asyncio
import inspect
import json
import sys
from types import SimpleNamespace

import handler

result = handler.run(SimpleNamespace(input=sys.argv[1]))
print(json.dumps(asyncio.run(result) if inspect.iscoroutine(result) else result, default=str))
