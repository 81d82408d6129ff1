"""Drawn pictures with EXIF, IPTC and XMP."""

from xml.sax.saxutils import escape, quoteattr

from PIL import Image
from PIL.ExifTags import IFD, Base

from tests.drawing import draw

SPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"'
)


def xmp(**fields):
    """Dublin Core's fields as lists, and the others as attributes."""
    attributes, elements = [], []
    for name, value in fields.items():
        if name.islower():
            items = "".join(
                f"<rdf:li>{escape(v)}</rdf:li>"
                for v in ([value] if isinstance(value, str) else value)
            )
            elements.append(f"<dc:{name}><rdf:Bag>{items}</rdf:Bag></dc:{name}>")
        else:
            space = (
                "exif" if name.startswith("GPS") else "xmp" if name == "CreateDate" else "photoshop"
            )
            attributes.append(f"{space}:{name}={quoteattr(value)}")
    return (
        '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {SPACES} {' '.join(attributes)}>{''.join(elements)}</rdf:Description>"
        '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def tagged(seed, tags=(), taken=None, gps=None, iptc=(), format="JPEG", **options):
    exif = Image.Exif()
    exif.update(tags)
    if taken:
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    if gps:
        exif.get_ifd(IFD.GPSInfo).update(gps)
    if iptc:
        records = b"".join(bytes([0x1C, 2, n]) + len(text).to_bytes(2) + text for n, text in iptc)
        block = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(records).to_bytes(4) + records
        options["extra"] = b"\xff\xed" + (len(block) + 2).to_bytes(2) + block
    return draw(seed=seed, format=format, exif=exif.tobytes(), **options)
