"""Names that get imported by mistake: a package's name on PyPI, one from Python 2, a slip of the finger."""

import re
from collections.abc import Iterable


def _table(text: str) -> dict[str, str]:
    return {left: right for left, _, right in (pair.partition("=") for pair in text.split())}


# Each of these packages holds no module of its own name.
_MODULE_OF_PACKAGE = _table("""
    beautifulsoup4=bs4 pillow=PIL pyyaml=yaml python_dateutil=dateutil scikit_learn=sklearn
    opencv_python=cv2 python_dotenv=dotenv quickjs_ng=quickjs audioop_lts=audioop biopython=Bio
    dnspython=dns faiss_cpu=faiss ffmpeg_python=ffmpeg gitpython=git google_api_python_client=googleapiclient
    grpcio=grpc kafka_python=kafka legacy_cgi=cgi markdown_it_py=markdown_it mysql_connector_python=mysql
    mysqlclient=MySQLdb opencv_contrib_python=cv2 opencv_python_headless=cv2 paho_mqtt=paho
    pdfminer_six=pdfminer protobuf=google psycopg2_binary=psycopg2 pycryptodome=Crypto
    pycryptodomex=Cryptodome pygithub=github pyjwt=jwt pynacl=nacl pyopenssl=OpenSSL pyserial=serial
    pysocks=socks python_docx=docx python_gitlab=gitlab python_jose=jose python_magic=magic python_pptx=pptx
    python_slugify=slugify python_telegram_bot=telegram python_whois=whois pyusb=usb pyzmq=zmq
    scikit_image=skimage speechrecognition=speech_recognition tavily_python=tavily websocket_client=websocket
""")
# What people call a package that goes by neither name.
_NICKNAMES = _table("beautifulsoup=bs4 opencv=cv2 scikitlearn=sklearn")
_FURTHER_MODULES = _table("attrs=attr pymongo=bson pymupdf=fitz setuptools=distutils")
_NAMESPACES = ("azure", "google", "llama_index", "opentelemetry")

_PYTHON_2 = _table("""
    BaseHTTPServer=http.server ConfigParser=configparser Cookie=http.cookies HTMLParser=html.parser
    Queue=queue SimpleHTTPServer=http.server SimpleXMLRPCServer=xmlrpc.server SocketServer=socketserver
    StringIO=io Tkinter=tkinter UserDict=collections UserList=collections UserString=collections
    __builtin__=builtins anydbm=dbm cPickle=pickle cStringIO=io commands=subprocess cookielib=http.cookiejar
    copy_reg=copyreg htmlentitydefs=html.entities httplib=http.client md5=hashlib
    robotparser=urllib.robotparser sha=hashlib urllib2=urllib.request urlparse=urllib.parse
    xmlrpclib=xmlrpc.client
""")
# Well-known packages whose names look like slips.
_REAL = frozenset({"emails", "graph_lib", "importlab", "jsons", "locales", "pdoc", "polib", "pydo", "times"})
_VOWELS = frozenset("aeiou")


def module_of_package(name: str) -> str | None:
    """What to import in place of `name`, if that is only the name of a package."""
    return _MODULE_OF_PACKAGE.get(name.lower()) or _NICKNAMES.get(name.lower())


def package_of_module(module: str) -> str:
    if module == "google":
        return module  # Many packages share it.
    return next((p.replace("_", "-") for p, held in _MODULE_OF_PACKAGE.items() if held == module), module)


def modules_of(name: str) -> set[str]:
    """The top-level modules, in lower case, that a pip name or an import name may stand for."""
    plain = re.sub(r"[-.]", "_", name.lower())
    modules = {
        module_of_package(plain) or plain,
        _FURTHER_MODULES.get(plain, ""),
        name.partition(".")[0] if "." in name else "",
        *re.findall(r"^(?:python|standard)_(.+)", plain),
        *re.findall(r"^(.+)_(?:python|py|binary)$", plain),
        *(shared for shared in _NAMESPACES if plain.startswith(f"{shared}_")),
    }
    return {module.lower() for module in modules if module}


def name_in_python_3(module: str) -> str | None:
    return _PYTHON_2.get(module)


def meant_by(typed: str, modules: Iterable[str]) -> str | None:
    """The one of `modules` that `typed` is a slip for, if any."""
    if typed in _REAL:
        return None
    return min((m for m in modules if m[0] != "_" and _is_slip(typed.lower(), m.lower())), default=None)


def _is_slip(typed: str, meant: str) -> bool:
    """Not every near name is one: packages add a first letter or a digit, and short names lie close."""
    if typed == meant or len(meant) < 4 or abs(len(typed) - len(meant)) > 2:
        return typed == meant
    start = _shared(typed, meant)
    end = _shared(typed[start:][::-1], meant[start:][::-1])
    has, lacks = typed[start : len(typed) - end], meant[start : len(meant) - end]
    if len(has) == 2 and has == lacks[::-1]:
        return True  # jsno
    if start == 0 or has.isdigit() or len(has) > 1:
        return False
    if not has:
        return len(lacks) == 1 or (lacks == "es" and not end and len(meant) > 8)  # statistic, dataclass
    if len(meant) > 8 and end and len(lacks) <= 1:
        return True  # collektions
    if lacks:
        return len(meant) > 5 and {has, lacks} <= _VOWELS  # calender
    return has in (typed[start - 1], "_" if end else "s")  # hashllib, date_time, maths


def _shared(one: str, other: str) -> int:
    """How many characters they begin with alike."""
    return next(
        (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]),
        min(len(one), len(other)),
    )
