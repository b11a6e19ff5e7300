import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.search.terms import query_words, term_of, terms_of


def finds(query, text):
    terms = set(map(term_of, query_words(query)))
    return bool(terms) and terms <= set(terms_of(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("C++", "Is there a c++ binding?"),
        ("c++", "built as C++17"),
        ("C#", "I write C#."),
        ("E0308", "error[E0308]: mismatched types"),
        ("0x80070005", "It stops with 0x80070005."),
        ("read_csv", "pd.read_csv(path)"),
        ("hash map", "Use a HashMap"),
        ("hashmap", "Use a HashMap"),
        ("1.6.2", "since 1.6.2."),
        ("überlingen", "Aus ÜBERLINGEN"),
        ("uberlingen", "Aus U\u0308berlingen"),
        ("ПРИВЕТ", "привет, мир"),
        ("принтеры", "У меня нет принтера"),
        ("打印机", "请问如何安装打印机驱动？"),
        ("猫", "我的猫病了"),
        ("インストール", "Pythonをインストールできません"),
        ("python", "Pythonをインストールできません"),
        ("ติดตั้ง", "ฉันติดตั้งไม่ได้"),
        ("설치", "설치가 안 됩니다"),
        ("प्रिंटर", "मेरा प्रिंटर खराब है"),
        ("how do I install drivers", "installing a driver"),
        ("to be", "to be or not"),
    ],
)
def test_what_people_type_is_found(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [("C++", "plain C"), ("C#", "C++"), ("E0308", "E0309"), ("打印机", "机器打印"), ("?!", "?!")],
)
def test_what_only_looks_alike_is_not(query, text):
    assert not finds(query, text)


@given(st.text(st.characters(), max_size=40))
def test_any_text_holds_its_own_words(text):
    assert finds(text, f"{text} after") or not query_words(text)
