"""The settings that are honoured, one module for each area. Declaring a field is all that it takes to read one."""
