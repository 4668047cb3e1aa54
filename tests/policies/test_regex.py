"""A regex finds in the function what it finds in the API server, or both refuse it."""

import pytest

from policies.oracle import ask_both, create
from policies.writing import config, vap

KELVIN, LONG_S = "\u212a", "\u017f"
TEXT = (
    f"Пароль ПАРОЛЬ kK{KELVIN} sS{LONG_S} ßẞ Σσς ǄǅǆIiİı µμ Éé e\u0301 漢字かな ٣3 _-$€"  # noqa: RUF001
    " a{,2} aaa{01} <x>\t\v\n\u00a0\u2028😀\U00010d50\ue000 [a]\\ end\n"
)
# One on each line, or several with a space between.
PATTERNS = r"""
(?i)пароль (?i:п)ароль (?i)П(?-i)ароль ((?i)п)АРОЛЬ (?i)x|пароль (?i)[а-я]+ (?i)[^а-я]+
(?i)k (?i)S (?i)[j-l] (?i)[^k]+ (?i)\w+ (?i)\W+ (?i)[\W]+ (?i)[^\W]+ (?i)[[:upper:]]+
(?i)[[:^lower:]]+ (?i)ß (?i)σ (?i)ǅ (?i)i (?i)µ (?i)\x{212a} (?i)\113 (?i)\Qé\E (?i)\bk
\pL+ \PL+ \p{Lu} \p{^Lu}+ \P{^Lu} (?i)\p{Lu}+ (?i)\P{Lu}+ [\pN\pS] [^\pL\pZ]+ [\P{L}k]+
\p{Greek}+ (?i)\p{Greek}+ \p{Cyrillic}+ \p{Han}\p{Hiragana} \p{Latin}+ \p{Common}+ \p{Inherited}
\pM \p{Nd} \p{Zs} \p{Zl} \pC \p{Cn} \p{Co} \p{Cs} \p{Any} \p{Assigned}+ \p{ASCII}+ \p{LC}+
\p{Letter}+ \p{lowercase_letter} \p{greek} \p{Thai} \pL{2,63}
\p{Grek} \p{IsGreek} \p{Alphabetic} \p{Emoji} \p{sc=Greek} \p{Garay} \p{} \p \p{L \pX [a-\pL]
\d \D+ \s \S+ [^\s]+ [\S\t]+ [[:space:]] [[:punct:]] [[:word:]]+ [[:bogus:]] [:alpha:] \b. \B.
. (?s).+ .+ (?m)^. (?m).$ end$ end\n\z \AП (?U)a+ (?U)a+? a{2} a{2,} a{1,2}? a* (?:) a(?i)*
a{,2} a{01} a{1001} a{2,1} (a{100}){11} a** a+* a{2}{3} *a a|* (*) ^* \b+ (?) (?i-) (?-) (?x)a
(?u)a (?P<n>a) (?<n>a) (?P<>a) (?=a) (?<!a)b (a a) [a []a] [^]a]+ [a\]] [z-a] [\w-.]+ [$-]
[[a]] [:a:] [a- [~-~] (?i)[@-\[]+
[a&&b] [a~~b] [\b] \<x\> \_ \é \e \Z \1 \8 \0 \11 \x41 \x4 \x{1F600} \x{110000} \u00e9
[\x{d000}-\x{dfff}] \x{d800} [^\x00-\x{10ffff}] \Q[a]\ \Qa\E+ \C \v
""".split()  # noqa: RUF001, SIM905
# A message cannot have a line break, and the function's has other control characters escaped.
FOUND = (
    "'found: ' + object.data.text.findAll(object.data.pattern).join('|')"
    r".replace('\n', '(n)').replace('\t', '(t)').replace('\v', '(v)').replace('\u2028', '(l)')"
    " + '.'"
)
LITERALS = {
    "folded": "!object.data.text.matches('(?i)пАрОлЬ')",  # noqa: RUF001
    "letters": r"!object.data.text.matches(r'^\p{Lu}\p{Cyrillic}+ ')",
}


@pytest.fixture(scope="module")
def answers(stack):
    valid = "object.data.text.matches(object.data.pattern) in [true, false]"
    documents = vap("computed", valid, {"expression": "false", "messageExpression": FOUND})
    requests = {it: create(config("computed", text=TEXT, pattern=it)) for it in PATTERNS}
    for name, expression in LITERALS.items():
        documents += vap(name, expression)
        requests[name] = create(config(name, text=TEXT))
    return ask_both(stack, documents, requests)


@pytest.mark.parametrize("name", [*PATTERNS, *LITERALS])
def test_the_same_is_found_or_both_refuse(answers, name):
    theirs, ours = answers[name]
    if "error parsing regexp" in theirs.denial:
        assert "error parsing regexp" in ours.denial
    else:
        assert theirs.denial and ours == theirs


def test_the_patterns_have_every_outcome(answers):
    denials = [theirs.denial for theirs, _ in answers.values()]
    assert sum("error parsing regexp" in it for it in denials) > 30
    assert sum(it.endswith("found: .") for it in denials) > 3
    assert len({it for it in denials if "found: " in it}) > 50
