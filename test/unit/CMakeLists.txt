add_unit_tests(base base)
