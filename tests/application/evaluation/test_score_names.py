from waitlist.application.evaluation.score_names import file_names


def test_files_of_one_name_keep_as_much_of_their_paths_as_tells_them_apart():
    files = ["meld3", "north/2020/mine.toml", "south/2020/mine.toml", "old/mine.toml", "x/own.toml"]

    assert list(file_names(files).values()) == ["meld3", *files[1:4], "own"]
    assert set(file_names(["x/own.toml", "./x/own.toml"]).values()) == {"own"}
