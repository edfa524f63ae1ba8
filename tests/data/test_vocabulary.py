from hdsa.data.text.vocabulary import RESERVED, Vocabulary


def test_a_vocabulary_that_a_windows_editor_saved_has_the_same_words(tmp_path):
    words = [*RESERVED, "good", "café"]
    (tmp_path / "vocabulary.txt").write_text("\n".join([*words, ""]), encoding="utf-8-sig", newline="\r\n")
    assert Vocabulary.load(tmp_path, sparse=False).words == words
