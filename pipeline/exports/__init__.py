"""One module for each library that a dataset can be exported to. `base` says what a format is."""

FORMATS = {
    "tgn": "tgn:official_tgn",
    "dyglib": "tgn:dyglib",
    "tgl": "tgl:tgl",
    "pyg": "pyg:pyg",
    "jodie": "jodie:jodie",
    "npz": "npz:npz",
    "graphml": "networks:graphml",
    "gexf": "networks:gexf",
}
NETWORKS = ("graphml", "gexf")  # they hold pairs instead of events, and take a time window

ID_MAP = "id_map.parquet"  # not CSV, whose ids a spreadsheet would round, turn into dates or run
