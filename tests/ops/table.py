"""The op table. Each row makes valid calls of one op, and names an oracle for them.

The tests of values, derivatives, batching and static shapes all run over `TABLE`.
"""

from tests.nn import rows as nn_rows
from tests.ops import elementwise_rows, indexing_rows, structural_rows

TABLE = [*elementwise_rows.ROWS, *structural_rows.ROWS, *indexing_rows.ROWS, *nn_rows.ROWS]
