"""The HTML report. To add a section, write a function that yields blocks, and list it in `page`."""
