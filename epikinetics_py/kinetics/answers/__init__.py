"""The answers that go in a paper, each computed draw by draw and summarised afterwards."""
