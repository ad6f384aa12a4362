"""Tasks that work at a size of their own: which size that is for a given picture."""

from polcli.errors import PolcliError
from polcli.inference.options import Options
from polcli.model.task import Task

_LONGEST_WORKING_SIDE = 16  # in working sizes, so that a sliver is not enlarged without end


def working_size(size: tuple[int, int], task: Task, options: Options, name: str = "the picture") -> tuple[int, int]:
    shorter = task.size if options.size is None else options.size
    if not shorter:
        return size
    scale = min(shorter / min(size), max(1, shorter * _LONGEST_WORKING_SIDE / max(size)))
    height, width = (max(1, round(side * scale)) for side in size)
    if scale > 1 and height * width > options.max_megapixels * 1e6:
        raise PolcliError(
            f"At a size of {shorter}, {name} would have {height * width / 1e6:.5g} megapixels, "
            f"over the limit of {options.max_megapixels:g}; give a smaller --size."
        )
    return height, width
