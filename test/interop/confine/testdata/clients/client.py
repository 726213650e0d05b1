import sys, urllib.request

for host in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(f"http://{host}:8080/").read().decode())
    except OSError:
        print("failed")
