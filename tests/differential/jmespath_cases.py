"""Generated JMESPath expressions, most of which fit the document that they search.

Go walks a map in a random order, and its `sort_by` sorts the document itself. So the keys and
values of a map are sorted or counted, and `sort_by` is given a copy. No duration is multiplied
beyond an `int64`, where Go's result depends on the processor.
"""

import random
import re

DOCUMENT = {
    "name": "wéb-01",
    "blank": "",
    "replicas": 3,
    "ratio": -2.5,
    "large": 123456789,
    "on": True,
    "off": False,
    "nothing": None,
    "none": [],
    "empty": {},
    "one": {"only": {"name": "x", "ports": [1]}},
    "labels": {"app": "web", "app.kubernetes.io/name": "Web", "tier": "<db>"},
    "numbers": [3, 1, 2.5, -4, 1],
    "words": ["b", "a", "Ä", "", "ab"],
    "nested": [[1, 2], [], [[3], None], "x", {"name": "y"}],
    "containers": [
        {"name": "b", "image": "nginx:1.27", "ports": [80, 443], "size": 2},
        {"name": "a", "image": "example.test/a/b", "ports": [], "size": 7, "limits": {"cpu": "1"}},
        {"name": "c", "image": "Bad", "size": 2, "limits": None},
    ],
}
SHA256 = "sha256:" + "0123456789abcdef" * 4

# For each sort of value, its forms. `<sort>` stands for a value of that sort, and forms that have
# none end the recursion. A list is a set of strings, which become raw string literals.
STRINGS = {
    "text": ["", "a", "ab", "a,b,,c", " Ab ", "wéb", "ß", "TRUE", "false", "12", "1e3", "it's"],
    "regex": ["^w.b", "(a)(?P<x>b)?", "a*", r"\d+", "(?i)AB|,", r"^\pL+$", "", r"\b", "(.)(.)"],
    "template": ["", "-", "$1", "${1}x", "$1x", "$x$2", "$$", "$", "${", "$0$0", "$01"],
    "wildcard": ["*", "a*", "?", "*b*", "w?b*", "", "a?*c", "**1", "?*?"],
    "quantity": ["1", "0", "100m", "1.5Gi", "2Gi", "1k", "1e3", "0.25", "-3M", "1.0", "7Ki"],
    "duration": ["1h", "90s", "1h30m", "-15m30s", "1.5h", "0s", "250ms", "168h", "3us", "1d", "x"],
    "time": [
        "2024-02-29T23:59:59Z", "2021-01-02T15:04:05-07:00", "1999-12-31T00:00:00.75+05:30",
        "2024-03-01T01:59:59+02:00", "2023-02-29T00:00:00Z", "2024-01-01", "2024-01-01T24:00:00Z",
    ],
    "version": ["1.2.3", "1.2.3-rc.1", "1.10.0+b", "2.0.0", "0.0.0", "v1.2.3", "1.2", "1.0.5"],
    "operator": ["", "=", "==", "!", "!=", "<", "<=", ">", ">=", ">= ", "~"],
    "bound": ["1.2.3", "1.2.3-rc.2", "1.x", "1.2.x", "1.x.x", "2.0.0", "1.2"],
    "image": [
        "nginx", "a/b:1", "localhost/a", "example.test:5000/a/b", f"a:1@{SHA256}", f"a@{SHA256}0",
        "A", "a:", "Host/a", "a_b.c/d", "a__b/c--d", "a/b_", "[::1]:80/a", "a:.x", "a@sha256:ab",
    ],
    "path": ["", "/", "a/../..", "/a//b/./../c/", "/../a", "./a/.", "../a/b/.."],
    "base64": ["", "YQ==", "YWI=", "w6k=", "YQ", "YQ=", "Y$==", "/w==", "YQ==YQ==", "YWJj\nYQ=="],
    "json": ['{"a": [1, 2.0, null]}', '"\\u00e9"', "1e2", "", "{a}", "[1,]", "[1 2]", "1 2", "{"],
    "yaml": ["a: 1\nb: [yes, 0x10, '1']", "", "- a\n- {b: ~}", "a: &x {b: 1}\nc: {<<: *x}", "1.50"],
    "url": ["http://10.0.0.1:80/a", "https://u@192.0.2.1", "http://[::1]/", "//172.16.0.1?x"],
}  # fmt: skip
LAYOUTS = {
    "2006-01-02": ["2024-02-29", "2024-13-01", "2024-1-1", "2024-02-03x", "2023-02-29"],
    "Mon Jan _2 15:04:05 MST 2006": ["Tue feb  6 07:08:09 PST 2024", "Tue Feb 16 7:08:09 UTC 2024"],
    "02 January 06 3:04PM -0700": ["09 March 68 12:30AM +0130", "09 March 69 1:05PM -0800", "9"],
    "2006-002 15:04:05.000": ["2024-060 01:02:03.456", "2023-366 01:02:03.456", "2024-001 1:02:03"],
    "20060102T150405Z07": ["20240229T010203Z", "20240229T010203.5-03", "20240229T016003Z"],
    "1702691171": ["1702691171", "-1", "soon"],
}
FORMS = {
    "any": """
        missing ; nothing ; labels.missing ; missing.a ; nothing.a ; name.a ; `null` ;
        <string> ; <number> ; <bool> ; <list> ; <map> ; <list>[<index>] ; <map>.<key> ;
        <any> || <any> ; <any> && <any> ; (<any>) ; <any> | <step> ; (<any>).<key> ;
        not_null(<any>, <any>) ; lookup(<map>, 'app') ; lookup(<list>, <number>) ;
        parse_json(<json>) ; parse_yaml(<yaml>) ; max(<list>) ; min(<list>) ;
        max_by(containers, &<key>) ; min_by(containers, &<key>) ; to_number(<any>) ;
        <any> <comparator> <any> ; sum(<list>) ; compare(<string>, <string>) ;
        <arithmetic>(<operand>, <operand>) ; <arithmetic>(<quantity>, <quantity>) ;
        <arithmetic>(<duration>, <duration>) ; multiply(<operand>, <factor>) ;
        multiply(<quantity>, `2000000`) ; divide(<operand>, `2000000`) ;
        divide(<operand>, <factor>) ; sum([<quantity>, <quantity>, <quantity>])""",
    "string": """
        name ; blank ; labels.app ; labels."app.kubernetes.io/name" ; <text> ; <text> ;
        type(<any>) ; to_string(<any>) ; join(<text>, <strings>) ; reverse(<string>) ;
        to_upper(<string>) ; to_lower(<string>) ; trim(<string>, <text>) ;
        trim_prefix(<string>, <text>) ; truncate(<string>, <number>) ;
        replace(<string>, <text>, <text>, <number>) ; replace_all(<string>, <text>, <text>) ;
        regex_replace_all(<regex>, <string>, <template>) ;
        regex_replace_all_literal(<regex>, <number>, <template>) ; base64_encode(<string>) ;
        to_upper(base64_decode(<base64>)) ; md5(<string>) ; sha1(<string>) ; sha256(<string>) ;
        path_canonicalize(<path>) ; image_normalize(<image>) ; time_add(<time>, <duration>) ;
        time_diff(<time>, <time>) ; time_utc(<time>) ; time_to_cron(<time>) ;
        time_parse(<layout>) ; time_truncate(<time>, <duration>) ;
        time_since('', <time>, <time>)""",
    "number": """
        replicas ; ratio ; large ; `0` ; `1` ; `2` ; `-1` ; `0.5` ; length(<list>) ;
        length(<map>) ; length(<string>) ; abs(<number>) ; ceil(ratio) ; floor(<number>) ;
        avg(numbers) ; round(<number>, `1`) ; add(<number>, <number>) ; divide(<number>, `3`) ;
        sum(numbers)""",
    "bool": """
        on ; off ; `true` ; !<any> ; !(<any>) ; <number> <comparator> <number> ;
        <any> == <any> ; contains(<list>, <any>) ; contains(<string>, <any>) ;
        starts_with(<string>, <text>) ; ends_with(<string>, <text>) ;
        equal_fold(<string>, <string>) ; to_boolean(<text>) ; regex_match(<regex>, <string>) ;
        pattern_match(<wildcard>, <string>) ; is_external_url(<url>) ;
        label_match(`{"app": "web"}`, <map>) ; time_before(<time>, <time>) ;
        time_after(<time>, <time>) ; time_between(<time>, <time>, <time>) ;
        semver_compare(<version>, join('', [<operator>, <bound>])) ;
        semver_compare(<version>, join('', [<operator>, <bound>, ' <2.0.0 || >', <bound>]))""",
    "list": """
        numbers ; nested ; none ; containers ; containers ; `[1, "a", null]` ; <strings> ;
        <list>[] ; <list>[*].<step> ; <list>[].<step> ; <list>[?<test>] ;
        <list>[?<test>].<step> ; one.*.<step> ; <list>[<slice>] ; [<any>, <any>] ;
        reverse(<list>) ; sort(<list>) ; to_array(<any>) ; map(&<step>, <list>) ;
        sort_by(containers[*], &<key>) ; items(<map>, 'key', 'name')[*] ;
        items(<list>, 'size', 'name')[*] ; values(one) ; <list>[*][<index>]""",
    "strings": """
        words ; containers[].name ; split(<string>, <text>) ; sort(keys(<map>)) ;
        sort(labels.*)""",
    "map": """
        labels ; empty ; one ; containers[1] ; `{"app": "web"}` ; {name: <any>, "a b": <any>} ;
        merge(labels, {app: <any>}) ; object_from_lists(<strings>, <list>) ;
        one.only.{a: <step>}""",
    "step": """
        name ; ports ; limits.cpu ; missing ; ports[0] ; ports[] ; [name, missing] ;
        {a: size} ; length(@) ; to_string(size) ; not_null(limits, name)""",
    "test": """
        @ ; name ; !limits ; size > `2` ; name == 'a' || size == `2` ; limits.cpu != '1' ;
        contains(ports, `80`) ; @ >= `1` && @ < `3` ; ports[?@ > `100`]""",
    "key": "name ; size ; app ; only ; missing ; limits",
    "index": "0 ; 1 ; -1 ; 9 ; -9",
    "slice": ": ; 1: ; :-1 ; ::2 ; ::-1 ; 3:0:-2 ; -9:9 ; 9:-9:-1 ; 2:1 ; ::0 ; -1:-3:-1",
    "comparator": "== ; != ; < ; <= ; > ; >=",
    "arithmetic": "add ; subtract ; multiply ; divide ; modulo",
    "operand": "replicas ; ratio ; <quantity> ; <quantity> ; <duration>",
    "factor": "`0` ; `2` ; `3` ; `0.3` ; `-1.25` ; `1000`",
}
# These hide the order of a map, and bytes that are not UTF-8, which are a known difference.
NEVER_LOST = ("sort", "to_upper")
RECURSIVE = ("any", "string", "number", "bool", "list", "strings", "map")


def raw(text: str) -> str:
    return "'" + text.replace("'", "\\'") + "'"


def generate(chance: random.Random, sort: str, depth: int) -> str:
    if sort in STRINGS:
        return raw(chance.choice(STRINGS[sort]))
    if sort == "layout":
        layout = chance.choice(list(LAYOUTS))
        return f"{raw(layout)}, {raw(chance.choice(LAYOUTS[layout]))}"
    forms = re.split(r"\s;\s+", FORMS[sort].strip())
    if sort in RECURSIVE and depth <= 0:
        forms = [it for it in forms if not re.search(r"<\w+>", it)]

    def fill(hole: re.Match[str]) -> str:
        is_mistyped = hole[1] in RECURSIVE and chance.random() < 0.03
        return generate(chance, "any" if is_mistyped else hole[1], depth - 1)

    return re.sub(r"<(\w+)>", fill, chance.choice(forms))


def expression(chance: random.Random) -> str:
    """One in twenty has lost a token, which most often is a mistake of syntax."""
    text = generate(
        chance, chance.choice(["any", "any", "string", "bool", "list"]), chance.randint(1, 3)
    )
    if chance.random() < 0.05 and "is_external_url" not in text:
        tokens = re.finditer(r"'(?:\\'|[^'])*'|`[^`]*`|\w+|\S", text)
        lost = chance.choice([it for it in tokens if it[0] not in NEVER_LOST])
        return text[: lost.start()] + text[lost.end() :]
    return text
