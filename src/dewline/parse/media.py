"""Media types that can be parsed, and their file extensions."""

PDF = "application/pdf"
MARKDOWN = "text/markdown"
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
POWERPOINT = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
LEGACY_EXCEL = "application/vnd.ms-excel"
OPEN_SPREADSHEET = "application/vnd.oasis.opendocument.spreadsheet"
RTF = "application/rtf"
EPUB = "application/epub+zip"
UNKNOWN = "application/octet-stream"

_DOCUMENTS = {
    "pdf": PDF,
    "docx": WORD,
    "pptx": POWERPOINT,
    "odt": "application/vnd.oasis.opendocument.text",
    "odp": "application/vnd.oasis.opendocument.presentation",
    "ods": OPEN_SPREADSHEET,
    "xlsx": EXCEL,
    "xls": LEGACY_EXCEL,
    "rtf": RTF,
    "epub": EPUB,
}
_TEXT_EXTENSIONS = ("txt", "text", "rst", "adoc", "asciidoc", "org", "tex", "csv", "tsv")
_TEXT_TYPES = (
    *("text/x-rst", "text/prs.fallenstein.rst", "text/asciidoc", "text/x-asciidoc", "text/org"),
    *("text/x-tex", "text/csv", "text/tab-separated-values"),
)

SPREADSHEETS = frozenset({EXCEL, LEGACY_EXCEL, OPEN_SPREADSHEET})
CELL_SEPARATOR = "\t"  # in the text of a spreadsheet's row

HTML = frozenset({"text/html", "application/xhtml+xml"})
TEXT = frozenset({"text/plain", MARKDOWN})
BINARY = frozenset(_DOCUMENTS.values())
LISTING = frozenset(
    {
        "application/xml",
        "text/xml",
        "application/rss+xml",
        "application/atom+xml",
        "application/rdf+xml",
        "application/feed+json",
        "application/json",
        "application/gzip",
    }
)

_BY_EXTENSION = _DOCUMENTS | {
    **dict.fromkeys(("", "html", "htm", "shtml", "php", "asp", "aspx", "jsp", "cgi"), "text/html"),
    "xhtml": "application/xhtml+xml",
    **dict.fromkeys(_TEXT_EXTENSIONS, "text/plain"),
    "md": MARKDOWN,
    "markdown": MARKDOWN,
    "mdx": MARKDOWN,
    "xml": "application/xml",
    "rss": "application/rss+xml",
    "atom": "application/atom+xml",
    "rdf": "application/rdf+xml",
    "json": "application/json",
    "gz": "application/gzip",
}
_ALIASES = {
    "application/x-pdf": PDF,
    "text/rtf": RTF,
    "application/x-rtf": RTF,
    **dict.fromkeys(_TEXT_TYPES, "text/plain"),
    "text/x-markdown": MARKDOWN,
    "application/x-gzip": "application/gzip",
    "application/x-xml": "application/xml",
    **dict.fromkeys(
        ("application/rss", "application/x-rss+xml", "text/rss", "text/rss+xml"),
        "application/rss+xml",
    ),
    **dict.fromkeys(("application/x-atom+xml", "text/atom+xml"), "application/atom+xml"),
    # Synonyms of application/octet-stream.
    **dict.fromkeys(
        (
            "binary/octet-stream",
            "application/binary",
            "application/download",
            "application/x-download",
            "application/force-download",
            "application/unknown",
            "unknown/unknown",
            "*/*",
        ),
        UNKNOWN,
    ),
}
# Not .gz, which a sitemap may be; nor .ts, .rs or .ps, which also end the names of pages.
_ASSET_EXTENSIONS = frozenset(
    """
    apng avif bmp gif heic ico jpeg jpg jxl png psd svg svgz tif tiff webp
    aac aiff flac m4a mid mp3 oga ogg opus wav wma
    3gp avi flv m3u8 m4v mkv mov mp4 mpeg mpg ogv swf webm wmv
    7z apk bz2 deb dmg exe iso jar msi rar rpm tar tgz whl xz zip zst
    eot otf ttf woff woff2
    css js mjs wasm
    """.split()  # noqa: SIM905
)
_SCRIPT_DIRECTORIES = ("/js", "/scripts", "/javascripts", "static", "/assets", "/dist", "/chunks")


def resolve_media_type(content_type: str, url: str) -> str:
    """Return the canonical media type for the `content_type` header, without parameters.

    If the header is missing or generic, the extension of `url` decides; no extension means HTML.
    """
    declared = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if declared == "text/html":
        return declared
    declared = _ALIASES.get(declared, declared)
    extension = _get_extension(url)
    if "/" not in declared:
        return _BY_EXTENSION.get(extension, UNKNOWN)
    if declared == UNKNOWN and extension:
        return _BY_EXTENSION.get(extension, UNKNOWN)
    if declared == LEGACY_EXCEL and extension == "csv":  # as Windows labels it
        return "text/plain"
    if declared == "application/msword" and extension == "rtf":
        return RTF
    if declared == "text/plain" and _BY_EXTENSION.get(extension) == MARKDOWN:
        return MARKDOWN
    if declared == "application/zip":  # office documents are ZIP files
        return _DOCUMENTS.get(extension, declared)
    return declared


def get_type_for_extension(extension: str) -> str:
    return _BY_EXTENSION.get(extension.lower().removeprefix("."), UNKNOWN)


def is_document_url(url: str) -> bool:
    """Return whether `url` has the extension of a PDF or office document."""
    return _get_extension(url) in _DOCUMENTS


def is_media_url(url: str) -> bool:
    """Return whether `url` names an image, audio, video, archive, font, script or style sheet."""
    extension = _get_extension(url)
    if extension == "gz":
        return url.partition("?")[0].lower().endswith(".tar.gz")
    if extension not in _ASSET_EXTENSIONS:
        return False
    # Pages are named after files and libraries too: /wiki/File:Dew.jpg, /topics/Node.js.
    directory, _, name = url.partition("?")[0].rpartition("/")
    if ":" in name:
        return False
    return extension != "js" or name.endswith(".min.js") or directory.endswith(_SCRIPT_DIRECTORIES)


def _get_extension(url: str) -> str:
    _, dot, extension = url.partition("?")[0].rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""
