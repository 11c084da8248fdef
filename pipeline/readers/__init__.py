"""What the sources share: unpacking files, and reading tables, numbers and times as people save them."""
