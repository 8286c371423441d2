from .html.index import write_index as write_index
from .html.page import report as report
from .tables.table import table as table
from .terminal import terminal_summary as terminal_summary
