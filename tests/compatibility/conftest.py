# The tutorial's tests are among these. test_examples.py runs them as a user would.
collect_ignore = ["release"]
