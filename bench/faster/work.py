"""Puts parts of the standard library to work on the source files that the input names."""
import ast
import difflib
import io
import json.encoder
import pickle
import pprint
import sys
import textwrap
import tokenize
import warnings

warnings.simplefilter("ignore")
from lib2to3 import pygram, pytree  # noqa: E402
from lib2to3.pgen2 import driver  # noqa: E402


def work(path: str) -> int:
    with tokenize.open(path) as file:
        text = file.read()
    tree = ast.parse(text)
    again = ast.unparse(tree)
    tokens = [token._asdict() for token in tokenize.generate_tokens(io.StringIO(text).readline)]
    parser = driver.Driver(pygram.python_grammar_no_print_and_exec_statement, convert=pytree.convert)
    results = [
        str(parser.parse_string(text + "\n")),
        "".join(difflib.unified_diff(text.splitlines(), again.splitlines())),
        json.dumps(tokens, indent=1),
        pprint.pformat(tokens[:500]),
        textwrap.fill(text),
        pickle._loads(pickle._dumps(tokens)),
        compile(tree, path, "exec").co_code,
    ]
    return sum(map(len, results))


print(sum(work(line.strip()) for line in sys.stdin))
