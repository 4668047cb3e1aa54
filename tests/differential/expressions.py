"""Well-typed CEL, from its grammar and each of the API server's libraries, with objects for it."""

import json
import random
import re

from harness import Json

TEXTS = [
    "",
    "a",
    "ab",
    "Ab é",
    " a b ",
    "a,b,,c",
    "a-b.c",
    "上限",
    "12",
    "-3",
    "1.5",
    "true",
    "x/y~",
]
POOLS = {
    "Q": ["1", "100m", "1.5Gi", "1536Mi", "0", "-1k", "1e3", "12n", "0.1", "2Ei", "5 ", "1GB"],
    "WHOLE": ["1", "1536Mi", "0", "-1k", "1e3", "4Gi", "100m", "1.5"],
    "IP": [
        "10.0.0.1",
        "127.0.0.1",
        "::1",
        "fe80::1",
        "2001:DB8::1",
        "0.0.0.0",
        "224.0.0.1",
        "01.2.3.4",
    ],
    "CIDR": ["10.0.0.0/8", "10.1.2.3/24", "::/0", "2001:db8::/32", "127.0.0.1/32", "10.0.0.0/33"],
    "URL": [
        "https://a.example:8443/p%20q/r?k=v&k=w&e=",
        "https://[::1]/a b",
        "/only/path?x=1",
        "http://user:pw@host",
        "ftp://h/é#f",
        "no-scheme",
    ],
    "VERSION": ["1.2.3", "1.2.3-rc.1", "1.2.3-rc.10+b", "0.10.0", "v1.2", "01.2.3", "2.0.0-a"],
    "TIME": ["2024-02-29T23:59:59Z", "1970-01-01T00:00:00.5+01:00", "2030-12-31T12:00:00-08:00"],
    "SPAN": ["1h", "90m", "-1.5s", "0s", "1h2m3s4ms", "100us", "1d"],
    "NAME": ["a", "a.b", "A", "a-", "x.io/a_b", "", "1a", "2024-01-02", "YQ==", "a" * 64],
    "REGEX": [
        "a",
        "^a.*",
        "[a-z]+",
        "\\d+",
        "b|,",
        "\\s",
        "(?i)ab$",
        "[^a]",
        "\\w{2}",
        "a*",
        "\\b",
        ".",
    ],
}
NUMBERS = [0, 1, 2, 3, -1, -7, 10, 255, 2**31, 2**53 + 1, 2**63 - 1, -(2**63) + 1]
FORMATS = "dns1123Label dns1123Subdomain dns1035Label qualifiedName labelValue uuid byte date uri"
ORDER = "«== != < <= > >=»"

# They avoid the known differences, which test_slice.py has.
# For each type, the ways to make it. `<t>` is an operand of type t, `«a b»` one of those words,
# and `<t x:u>` an operand that may read the local x, of type u.
RULES = {
    "bool": [
        *(f"<{it}> {ORDER} <{it}>" for it in ("int", "uint", "double", "string", "time", "span")),
        *(f"<{it}> «== !=» <{it}>" for it in ("ints", "strings", "map", "bytes", "bool", "maybe")),
        "<int> «< <= > >=» <double>",
        "<uint> «< >» <int>",
        "!(<bool>)",
        "<bool> «&& ||» <bool>",
        "<int> in <ints>",
        "<string> in <strings>",
        "<string> in <map>",
        "<string>.«contains startsWith endsWith»(<string>)",
        "<string>.matches(<REGEX>)",
        "<ints>.«all exists exists_one»(x, <bool x:int>)",
        "<strings>.«all exists exists_one»(y, <bool y:string>)",
        "<map>.«all exists»(y, <bool y:string>)",
        "<map>.«all exists existsOne»(y, x, <bool y:string x:int>)",
        "<strings>.«all exists existsOne»(x, y, <bool x:int y:string>)",
        "has(object.spec.«int absent map.a map.z absent.deeper»)",
        "<maybe>.hasValue()",
        "<ints>.isSorted()",
        "<strings>.isSorted()",
        "sets.«contains equivalent intersects»(<ints>, <ints>)",
        "isQuantity(<Q>)",
        "quantity(<WHOLE>).isInteger()",
        "<quantity>.«isLessThan isGreaterThan»(<quantity>)",
        "quantity(<Q>) == quantity(<Q>)",
        "<quantity>.asApproximateFloat() > «0.75 1234.5 1e10»",
        "isIP(<IP>)",
        "ip.isCanonical(<IP>)",
        "isCIDR(<CIDR>)",
        "<ip>.«isLoopback isUnspecified isGlobalUnicast isLinkLocalUnicast isLinkLocalMulticast»()",
        "<cidr>.containsIP(<ip>)",
        "<cidr>.containsCIDR(<cidr>)",
        "isURL(<URL>)",
        "isSemver(<VERSION>, «false true»)",
        "<semver>.«isLessThan isGreaterThan»(<semver>)",
        f"format.«{FORMATS}»().validate(<NAME>).hasValue()",
        "type(<int>) == «int string»",
    ],
    "int": [
        "<int> «+ - * / %» <int>",
        "-(<int>)",
        *(f"size(<{it}>)" for it in ("string", "ints", "map", "bytes")),
        *(f"int(<{it}>)" for it in ("uint", "double", "string", "time")),
        "<ints>[<small>]",
        "<map>[<string>]",
        "<ints>.«sum min max»()",
        "<ints>.«indexOf lastIndexOf»(<int>)",
        "<string>.«indexOf lastIndexOf»(<string>)",
        "<string>.«indexOf lastIndexOf»(<string>, <small>)",
        "<maybe>.orValue(<int>)",
        "<maybe>.value()",
        "quantity(<WHOLE>).asInteger()",
        "<quantity>.compareTo(<quantity>)",
        "sign(<quantity>)",
        "<ip>.family()",
        "<cidr>.prefixLength()",
        "<semver>.«major minor patch»()",
        "<semver>.compareTo(<semver>)",
        "<time>.«getFullYear getMonth getDate getDayOfWeek getDayOfYear»()",
        "<time>.«getHours getMinutes getMilliseconds»()",
        "<time>.«getHours getDate getMinutes»(«'+05:30' '-08:00' 'UTC'»)",
        "<span>.«getHours getMinutes getSeconds getMilliseconds»()",
    ],
    "uint": ["<uint> «+ - * / %» <uint>", "uint(<int>)", "uint(<double>)"],
    "double": [
        "<double> «+ - * /» <double>",
        *(f"double(<{it}>)" for it in ("int", "uint", "string")),
    ],
    "string": [
        "<string> + <string>",
        *(
            f"string(<{it}>)"
            for it in ("int", "uint", "double", "bool", "bytes", "time", "span", "ip", "cidr")
        ),
        "<string>.«lowerAscii upperAscii trim»()",
        "<string>.charAt(<small>)",
        "<string>.substring(<small>)",
        "<string>.substring(<small>, <small>)",
        "<string>.replace(<string>, <string>)",
        "<string>.replace(<string>, <string>, <small>)",
        "<string>.find(<REGEX>)",
        "strings.quote(<string>)",
        "<strings>.join(<string>)",
        "<strings>[<small>]",
        "<strings>.«min max»()",
        "'%«d s x b o»'.format([<int>])",
        "'%s'.format([<double>])",
        "[<double>].map(d, '%«f .2f»'.format([d in [1.0 / 0.0, -1.0 / 0.0] ? 0.0 : d]))[0]",
        *(f"'%s'.format([<{it}>])" for it in ("ints", "strings", "map", "bool", "span", "time")),
        "url(<URL>).«getScheme getHost getHostname getPort getEscapedPath»()",
        "object.spec.?«text absent».orValue(<string>)",
    ],
    "bytes": ["bytes(<string>)", "<bytes> + <bytes>"],
    "ints": [
        "[<int>, <int>]",
        "[?<maybe>, <int>]",
        "<ints> + <ints>",
        "<ints>.filter(x, <bool x:int>)",
        "<ints>.map(x, <int x:int>)",
        "<strings>.map(y, <bool y:string>, <int y:string>)",
        "<strings>.transformList(x, y, <int x:int y:string>)",
    ],
    "strings": [
        "[<string>, <string>]",
        "<string>.split(<string>)",
        "<string>.split(<string>, <small>)",
        "<string>.findAll(<REGEX>)",
        "<string>.findAll(<REGEX>, <small>)",
        "<ints>.map(x, <string x:int>)",
        "url(<URL>).getQuery()[?'k'].orValue([])",
    ],
    "map": [
        "{'a': <int>, 'ab': <int>}",
        "{<string>: <int>}",
        "{?'a': <maybe>}",
        "<map>.transformMap(y, x, <int y:string x:int>)",
    ],
    "maybe": [
        "optional.«of ofNonZeroValue»(<int>)",
        "<ints>[?<small>]",
        "<map>[?<string>]",
        "<maybe>.or(<maybe>)",
        "<maybe>.optMap(x, <int x:int>)",
        "<maybe>.optFlatMap(x, <maybe x:int>)",
    ],
    "quantity": ["<quantity>.«add sub»(<quantity>)", "<quantity>.«add sub»(<small>)"],
    "ip": ["<cidr>.ip()"],
    "cidr": ["<cidr>.masked()"],
    "time": ["<time> «+ -» <span>"],
    "span": ["<span> «+ -» <span>", "<time> - <time>"],
}
LEAVES = {
    "bool": ["true", "false", "object.spec.flag == true"],
    "int": ["<NUMBER>", "<small>", "<small>", "int(object.spec.int)"],
    "small": ["0", "0", "0", "1", "1", "2", "-1", "int(object.spec.small)"],
    "uint": ["0u", "3u", "7u", "18446744073709551615u"],
    "double": [
        "0.0",
        "1.5",
        "-2.25",
        "0.1",
        "1e21",
        "1e-7",
        "123456789.0",
        "double(object.spec.real)",
    ],
    "string": ["<TEXT>", "string(object.spec.text)"],
    "bytes": ["b'a'", "b''", "b'\\xc3\\xa9'", "b'\\xff'"],
    "ints": ["[1, 2, 3]", "[3, 1, 3]", "object.spec.ints.map(i, int(i))"],
    "strings": ["['b', 'a']", "object.spec.texts.map(t, string(t))"],
    "map": ["{'a': 1, 'b': -2}", "object.spec.map.transformMapEntry(k, v, {string(k): int(v)})"],
    "maybe": ["optional.of(1)", "[1][?1]", "object.spec.map.?a.optMap(i, int(dyn(i)))"],
    "quantity": ["quantity(<Q>)"],
    "ip": ["ip(<IP>)"],
    "cidr": ["cidr(<CIDR>)"],
    "semver": ["semver(<VERSION>)", "semver(<VERSION>, true)"],
    "time": ["timestamp(<TIME>)"],
    "span": ["duration(<SPAN>)"],
}
SLOT = re.compile(r"«([^»]+)»|<(\w+)((?: \w:\w+)*)>")


def expression(chance: random.Random, kind: str, depth: int, locals_: Json | None = None) -> str:
    scope = locals_ or {}
    if kind in POOLS:
        # Mostly from the object, so that nothing is folded when the policy is compiled.
        literal = json.dumps(chance.choice(POOLS[kind][:-2]), ensure_ascii=False)
        return literal if chance.random() < 0.3 else f"string(object.spec.{kind})"
    if kind in ("TEXT", "NUMBER"):
        return json.dumps(chance.choice(TEXTS if kind == "TEXT" else NUMBERS), ensure_ascii=False)
    if (own := [name for name, it in scope.items() if it == kind]) and chance.random() < 0.5:
        return chance.choice(own)

    def fill(slot: re.Match[str]) -> str:
        if slot[1]:
            return chance.choice(slot[1].split())
        more = dict(it.split(":") for it in slot[3].split())
        return f"({expression(chance, slot[2], depth - chance.randint(1, 2), scope | more)})"

    if depth > 0 and kind in RULES and chance.random() < 0.08:
        return SLOT.sub(fill, f"<bool> ? <{kind}> : <{kind}>")
    return SLOT.sub(fill, chance.choice((RULES if depth > 0 and kind in RULES else LEAVES)[kind]))


def spec(chance: random.Random) -> Json:
    """The last entries of a pool are the bad ones, and are rarely drawn."""
    return {
        "flag": chance.random() < 0.5,
        "int": chance.choice(NUMBERS[:8] * 4 + NUMBERS),
        "small": chance.randint(0, 2),
        "real": chance.choice([0.5, -1.25, 1e300, 3, 2.5e-5]),
        "text": chance.choice(TEXTS),
        "ints": chance.choices(NUMBERS[:8], k=chance.randint(0, 5)),
        "texts": chance.choices(TEXTS, k=chance.randint(0, 4)),
        "map": {key: chance.randint(-2, 5) for key in chance.sample(TEXTS, chance.randint(0, 4))},
    } | {name: chance.choice(pool[:-2] * 3 + pool) for name, pool in POOLS.items()}
