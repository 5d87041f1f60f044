"""The library's parser, mended so that it keeps integers and takes time in step with the text."""

import threading
from typing import Any

from taskmill.bounds import clip
from taskmill.expressions import numbers
from taskmill.expressions.errors import ExpressionFailed, InvalidExpression
from taskmill.expressions.library import JException, Parser
from taskmill.expressions.patterns import Pattern

LENGTH = 100_000


class _Fallback(Parser.Infix):  # type: ignore[misc]
    """`??` and `?:`. The library copies the left side, so each nested one doubles the tree."""

    def led(self, left: Any) -> Any:
        self.lhs, self.rhs, self.type = left, self._outer_instance.expression(0), "binary"
        return self


class _Parser(Parser):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        for sign in ("??", "?:"):
            del self.symbol_table[sign]
            self.register(_Fallback(self, sign))

    def advance(self, id: str | None = None, infix: bool = False) -> Any:
        start = self.lexer.position
        node = super().advance(id, infix)
        if node.type == "number" and abs(node.value) >= numbers.SAFE:
            written = self.source[start : self.lexer.position].rpartition("*/")[2]
            node.value = numbers.from_text(written.strip())
        elif node.type == "string":
            # The library leaves the two halves of an escaped character apart.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return node

    def process_ast(self, node: Any) -> Any:
        if node is not None and node.type == "number" and abs(node.value) > numbers.SAFE:
            # In a block, the number escapes the library's folding of a minus sign, which rounds.
            block = Parser.Symbol(self)
            block.type, block.position, block.expressions = "block", node.position, [node]
            return block
        return super().process_ast(node)


class _Local(threading.local):
    def __init__(self) -> None:
        self.parser = _Parser()


local = _Local()


def parse(text: str) -> Any:
    if len(text) > LENGTH:
        raise InvalidExpression(f"An expression can have {LENGTH:,} characters.")
    parser = local.parser
    parser.ancestry, parser.ancestor_index, parser.ancestor_label = [], 0, 0
    try:
        return parser.parse(text, Pattern)
    except InvalidExpression:
        raise
    except JException as error:
        reason = clip(str(error), 300)
        raise InvalidExpression(f"Bad syntax at character {error.location}: {reason}.") from None
    except ExpressionFailed as error:
        raise InvalidExpression(str(error)) from None
    except RecursionError:
        raise InvalidExpression("The expression is nested too deeply.") from None
    except Exception:
        # On some bad texts the library trips, with a KeyError or an IndexError.
        raise InvalidExpression(f"Bad syntax at character {parser.lexer.position}.") from None
