"""How every file is read and written. Import the module that you need: only `structure` loads cattrs."""
