builtins: false
