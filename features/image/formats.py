"""What kind of file this is. No decoder is imported here, so an unchanged re-scan starts fast."""

import os
import re
from functools import cache
from importlib.util import find_spec

HEAD_BYTES = 32
# Raise this when files that were skipped or refused can now be read.
_REVISION = 2

_MAGIC = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{13}\0\0\0",
    # Canon (two), Olympus, Panasonic, Fujifilm, Minolta, Phase One. Other makers use plain TIFF.
    "RAW": rb"II\*\0....CR\x02|II.{4}HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|\0MRM|II\*\0....IIII",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  .{12}(?!mjp2)",
    "PSD": rb"8BPS\0[\x01\x02]",
}
_PATTERNS = {name: re.compile(magic, re.DOTALL) for name, magic in _MAGIC.items()}
_BRANDS = {
    "AVIF": {b"avif", b"avis"},
    "HEIC": {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"},
    "RAW": {b"crx "},
}
# By format: the module that reads it, and the extra that installs the module.
EXTRAS = {"HEIC": ("pillow_heif", "heic"), "RAW": ("rawpy", "raw")}
_PACKAGES = {"PIL": "pillow"} | {n: n for n in ("imagecodecs", "pillow_heif", "rawpy", "tifffile")}


def _suffixes(names: str) -> tuple[bytes, ...]:
    return tuple(f".{name}".encode() for name in names.split())


_RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf "
    "srw"
)
PICTURE_SUFFIXES = _RAW_SUFFIXES + _suffixes(
    "jpg jpeg png webp gif bmp tif tiff avif heic heif hif jxl jp2 j2k jpf jpx psd psb"
)
_OTHER_SUFFIXES = {
    "video": "3gp avi flv lrv m2ts m4v mj2 mkv mod mov mp4 mpeg mpg mts mxf vob webm wmv",
    "audio": "aac aif aiff flac m4a mp3 ogg opus wav wma",
    "PDF": "pdf",
    "sidecar": "aae dop json pp3 tfw xmp",
    "document": "csv doc docx htm html md odp ods odt ppt pptx rtf tsv txt xls xlsx xml",
    "archive": "7z bz2 dmg gz iso rar tar tgz xz zip",
    "vector drawing": "ai cdr emf eps ps svg svgz wmf",
    "picture in an unsupported format": (
        "czi dcm dds exr fit fits hdr ico jxr kra lif nd2 pbm pcd pcx pgm ppm qoi raw tga x3f xcf"
    ),
}
_KINDS = {suffix: kind for kind, names in _OTHER_SUFFIXES.items() for suffix in _suffixes(names)}


def format_of(head: bytes) -> str | None:
    """The picture format that a file's first bytes announce. Many RAW files announce TIFF."""
    if head[4:8] == b"ftyp":  # the container of AVIF, HEIC and most videos: its brands tell which
        brands = {head[at : at + 4] for at in range(8, min(int.from_bytes(head[:4]), 32), 4)}
        return next((name for name, known in _BRANDS.items() if brands & known), None)
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(head)), None)


def skipped_kind(name: bytes, head: bytes) -> str | None:
    """What to call a file that a scan passes over, or None for one that it should decode.

    A file that is only named like a picture is decoded too, so that its failure is reported.
    """
    suffix, format = os.path.splitext(name)[1].lower(), format_of(head)
    if format == "TIFF" and suffix in _RAW_SUFFIXES:
        format = "RAW"
    if format in EXTRAS and not find_spec(EXTRAS[format][0]):
        return f"{format}: needs the {EXTRAS[format][1]} extra"
    if format or suffix in PICTURE_SUFFIXES:
        return None
    return _KINDS.get(suffix, "PDF" if head.startswith(b"%PDF") else "other")


def decoders() -> str:
    """A text that changes when a decoder is installed, removed or upgraded."""
    found = [name for name in _PACKAGES if find_spec(name)]
    return " ".join([str(_REVISION), *(f"{name}={_version(name)}" for name in found)])


@cache
def _version(module: str) -> str:
    from importlib.metadata import version

    return version(_PACKAGES[module])
