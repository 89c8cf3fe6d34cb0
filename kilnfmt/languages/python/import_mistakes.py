"""Names that get imported by mistake: a package's name on PyPI, one from Python 2, or a typo."""

import re
from functools import lru_cache


def _table(text: str) -> dict[str, str]:
    """From words of the form `key=value`."""
    return dict(pair.split("=") for pair in text.split())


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
# Well-known packages whose names look like typos.
_REAL = frozenset({"emails", "graph_lib", "importlab", "jsons", "locales", "pdoc", "polib", "pydo", "times"})
_VOWELS = frozenset("aeiou")
_LONG = 8


def module_of_package(name: str) -> str | None:
    """What to import in place of `name`, if that is only the name of a package."""
    return _MODULE_OF_PACKAGE.get(name.lower()) or _NICKNAMES.get(name.lower())


def package_of_module(module: str) -> str:
    if module == "google":
        return module  # Many packages share it.
    for package, its_module in _MODULE_OF_PACKAGE.items():
        if its_module == module:
            return package.replace("_", "-")
    return module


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


@lru_cache(maxsize=1024)
def meant_by(typed: str, modules: tuple[str, ...]) -> str | None:
    """The one of `modules` that `typed` is a typo for, if any."""
    if typed in _REAL:
        return None
    public = (module for module in modules if not module.startswith("_"))
    return min((module for module in public if _is_typo(typed.lower(), module.lower())), default=None)


def _is_typo(typed: str, meant: str) -> bool:
    """Not every near name is one: packages add a first letter or a digit, and short names lie close."""
    if typed == meant:
        return True
    if len(meant) < 4 or abs(len(typed) - len(meant)) > 2:
        return False
    # The two are alike but for `extra` in the one, and `missing` in the other.
    start = _common_start(typed, meant)
    end = _common_start(typed[start:][::-1], meant[start:][::-1])
    extra = typed[start : len(typed) - end]
    missing = meant[start : len(meant) - end]

    if len(extra) == 2 and extra == missing[::-1]:
        return True  # jsno
    if start == 0 or extra.isdigit() or len(extra) > 1:
        return False
    if not extra:
        lacks_plural = missing == "es" and not end and len(meant) > _LONG  # dataclass
        return len(missing) == 1 or lacks_plural  # statistic
    return _is_stray_letter(extra, missing, typed[start - 1], is_last=not end, length=len(meant))


def _is_stray_letter(letter: str, missing: str, before: str, *, is_last: bool, length: int) -> bool:
    """Whether a letter that stands in place of `missing`, in a name of this length, is a typo."""
    if length > _LONG and not is_last and len(missing) <= 1:
        return True  # collektions
    if missing:
        return length > 5 and {letter, missing} <= _VOWELS  # calender
    return letter in (before, "s" if is_last else "_")  # hashllib, maths, date_time


def _common_start(one: str, other: str) -> int:
    """How many characters they begin with alike."""
    count = 0
    while count < min(len(one), len(other)) and one[count] == other[count]:
        count += 1
    return count
