"""The descriptions by which ImageJ, OME and tifffile make a stack of a TIFF's pages. They are passed on as text."""

import json
import math
import re
from typing import Any

import tifffile

from polcli.images.picture import Frame, Stack, cut_short

_IMAGEJ_DISPLAY, _IMAGEJ_TEXT, _IMAGEJ_DRAWN = ("LUTs", "Ranges"), ("Info", "Labels", "Properties"), ("ROI", "Overlays")
# OME's elements and attributes that tell of people, places and times rather than of the pixels.
_OME_PRIVATE = (
    "AcquisitionDate|AnnotationRef|Dataset|Description|Experiment|ExperimentRef|Experimenter|ExperimenterGroup"
    "|ExperimenterGroupRef|ExperimenterRef|Folder|Project|Rights|StructuredAnnotations"
)


def planes_in_one_page(tiff: tifffile.TiffFile) -> int:
    """ImageJ's large files, and MetaMorph's, have one directory with all planes behind the first."""
    page = tiff.pages.first
    if len(tiff.pages) > 1 or not page.is_contiguous or not (page.is_imagej or page.is_shaped or page.is_stk):
        return 1
    room = (tiff.filehandle.size - page.dataoffsets[0]) / page.nbytes
    if not page.is_imagej:
        count = tiff.series[0].size // page.size
    elif room > 1.5:  # otherwise another program copied the description along with a single plane
        count = (tiff.imagej_metadata or {}).get("images", 1)
    else:
        count = 1
    if count > room:
        raise cut_short()
    return count


def read_stack(tiff: tifffile.TiffFile, planes: int) -> tuple[Stack | None, list[int]]:
    """The description, if there is one that fits, and each plane's channel."""
    first = tiff.pages.first
    if first.is_ome:
        return Stack("OME", first.description, {}), _ome_channels(tiff, planes)
    if first.is_imagej:
        found = tiff.imagej_metadata or {}
        if found.get("images", 1) == planes or found.get("images") == planes * first.samplesperpixel:
            extras = {key: found[key] for key in (*_IMAGEJ_DISPLAY, *_IMAGEJ_TEXT, *_IMAGEJ_DRAWN) if key in found}
            channels = [index % found.get("channels", 1) for index in range(planes)]
            return Stack("ImageJ", first.description, extras), channels
    elif first.is_shaped and first.description.startswith("{") and tiff.series[0].size == planes * first.size:
        channels = [_channel(tiff.series[0], index) for index in range(planes)]
        return Stack("tifffile", first.description, {}), channels
    return None, [0] * planes


def _channel(series: Any, index: int) -> int:
    if "C" not in series.axes:
        return 0
    axis = series.axes.index("C")
    planes_apart = math.prod(series.shape[axis + 1 :]) // series.keyframe.size
    return index // planes_apart % series.shape[axis] if planes_apart else 0


def _ome_channels(tiff: tifffile.TiffFile, planes: int) -> list[int]:
    """A file can hold several stacks, each with channels of its own."""
    numbers: dict[tuple[int, int], int] = {}
    channels = {}
    for which, series in enumerate(tiff.series):
        for index, page in enumerate(series):
            if page is not None:
                channels[page.index] = numbers.setdefault((which, _channel(series, index)), len(numbers))
    return [channels.get(index, 0) for index in range(planes)]


def _without_elements(xml: str, names: str) -> str:
    return re.sub(rf"<((?:\w+:)?(?:{names}))(?:\s[^<>]*?)?(?:/>|>.*?</\1\s*>)", "", xml, flags=re.DOTALL)


def stripped(stack: Stack) -> Stack:
    """Axes, calibration and colour tables stay."""
    if stack.kind == "OME":
        description = _without_elements(stack.description, _OME_PRIVATE)
        return stack._replace(description=re.sub(r'(<(?:\w+:)?Image\s[^<>]*?)\bName="[^"]*"', r"\1", description))
    if stack.kind == "ImageJ":
        return stack._replace(extras={key: value for key, value in stack.extras.items() if key in _IMAGEJ_DISPLAY})
    fields = json.loads(stack.description)
    return stack._replace(description=json.dumps({key: fields[key] for key in ("shape", "axes") if key in fields}))


def write_options(stack: Stack, frames: list[Frame]) -> dict[str, Any]:
    """For tifffile's first page: the description, brought up to date with its size, and ImageJ's further tags."""
    if stack.kind == "OME":
        return {"description": _ome_description(stack.description, frames[0]).encode()}
    if stack.kind == "tifffile":
        return {"description": _shaped_description(stack.description, frames)}
    description, origin, extras = stack.description, frames[0].origin, stack.extras
    if origin.moves_pixels:
        extras = {key: value for key, value in extras.items() if key not in _IMAGEJ_DRAWN}
        fields = dict(line.partition("=")[::2] for line in description.splitlines())
        for key, cut in (("xorigin", origin.left), ("yorigin", origin.top)):
            fields[key] = str(float(fields.get(key, 0)) * origin.scale - cut)
        description = "".join(f"{key}={value}\n" for key, value in fields.items())
    return {"description": description.encode(), "extratags": list(tifffile.imagej_metadata_tag(extras, "<"))}


def _ome_description(xml: str, frame: Frame) -> str:
    # Planes that lie in this very file name it, and a reader would go back to the original for them.
    if own := re.search(r'<(?:\w+:)?OME\s[^<>]*\bUUID="([^"]+)"', xml):
        xml = re.sub(rf"<((?:\w+:)?UUID)\b[^<>]*>\s*{re.escape(own[1])}\s*</\1>", "", xml)
    if frame.origin.moves_pixels or frame.origin.orientation > 4:
        xml = re.sub(r'\bSizeY="\d+"', f'SizeY="{frame.size[0]}"', xml)
        xml = re.sub(r'\bSizeX="\d+"', f'SizeX="{frame.size[1]}"', xml)
        xml = _without_elements(xml, "ROI|ROIRef")
    if (scale := frame.origin.scale) > 1:
        xml = re.sub(r'(?<=\bPhysicalSize[XY]=")[\d.]+(?:[eE][-+]?\d+)?', lambda size: str(float(size[0]) / scale), xml)
    return xml


def _shaped_description(description: str, frames: list[Frame]) -> str:
    fields, frame = json.loads(description), frames[0]
    fields.pop("truncated", None)
    height, width = (side // frame.origin.scale for side in frame.origin.uncropped or frame.size)
    stored = [width, height] if frame.origin.orientation > 4 else [height, width]
    shape = fields["shape"]
    for at in reversed(range(len(shape) - 1)):
        if shape[at : at + 2] == stored:
            shape[at : at + 2] = frame.size
            break
    samples = sum(each.size for each in (frame.pixels, frame.alpha, frame.spare) if each is not None)
    if math.prod(shape) != samples * len(frames):  # a palette became RGB
        shape.append(frame.pixels.shape[2])
        fields.pop("axes", None)
    return json.dumps(fields)
