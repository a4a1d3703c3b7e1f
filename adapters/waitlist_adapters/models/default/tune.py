import os,json
T=json.loads(os.environ.get("TUNE","{}"))
