word: hello
