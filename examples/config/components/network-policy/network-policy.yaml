---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ntn-controller-egress
  namespace: ntn-system
spec:
  egress:
  - ports:
    - port: 53
      protocol: TCP
    - port: 53
      protocol: UDP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
      podSelector:
        matchLabels:
          k8s-app: kube-dns
  - ports:
    - port: 6443
      protocol: TCP
    to:
    - ipBlock:
        cidr: 192.0.2.1/32
  - ports:
    - port: 8001
      protocol: TCP
    - port: 8443
      protocol: TCP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: ran
      podSelector:
        matchLabels:
          app: gnb
  - ports:
    - port: 443
      protocol: TCP
    to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 0.0.0.0/8
        - 10.0.0.0/8
        - 34.118.224.0/20
        - 100.64.0.0/10
        - 127.0.0.0/8
        - 161.26.0.0/16
        - 166.8.0.0/14
        - 168.63.129.16/32
        - 169.254.0.0/16
        - 172.16.0.0/12
        - 192.0.0.0/29
        - 192.0.0.8/32
        - 192.0.0.11/32
        - 192.0.0.12/30
        - 192.0.0.16/28
        - 192.0.0.32/27
        - 192.0.0.64/26
        - 192.0.0.128/25
        - 192.0.2.0/24
        - 192.88.99.0/24
        - 192.168.0.0/16
        - 198.18.0.0/15
        - 198.51.100.0/24
        - 203.0.113.0/24
        - 224.0.0.0/3
    - ipBlock:
        cidr: 64:ff9b::/96
        except:
        - 64:ff9b::/104
        - 64:ff9b::a00:0/104
        - 64:ff9b::2276:e000/116
        - 64:ff9b::6440:0/106
        - 64:ff9b::7f00:0/104
        - 64:ff9b::a11a:0/112
        - 64:ff9b::a608:0/110
        - 64:ff9b::a83f:8110/128
        - 64:ff9b::a9fe:0/112
        - 64:ff9b::ac10:0/108
        - 64:ff9b::c000:0/125
        - 64:ff9b::c000:8/128
        - 64:ff9b::c000:b/128
        - 64:ff9b::c000:c/126
        - 64:ff9b::c000:10/124
        - 64:ff9b::c000:20/123
        - 64:ff9b::c000:40/122
        - 64:ff9b::c000:80/121
        - 64:ff9b::c000:200/120
        - 64:ff9b::c058:6300/120
        - 64:ff9b::c0a8:0/112
        - 64:ff9b::c612:0/111
        - 64:ff9b::c633:6400/120
        - 64:ff9b::cb00:7100/120
        - 64:ff9b::e000:0/99
    - ipBlock:
        cidr: 2000::/16
    - ipBlock:
        cidr: 2001:1::1/128
    - ipBlock:
        cidr: 2001:1::2/127
    - ipBlock:
        cidr: 2001:3::/32
    - ipBlock:
        cidr: 2001:4:112::/48
    - ipBlock:
        cidr: 2001:20::/27
    - ipBlock:
        cidr: 2001:200::/23
    - ipBlock:
        cidr: 2001:400::/22
    - ipBlock:
        cidr: 2001:800::/21
        except:
        - 2001:db8::/32
    - ipBlock:
        cidr: 2001:1000::/20
    - ipBlock:
        cidr: 2001:2000::/19
    - ipBlock:
        cidr: 2001:4000::/18
    - ipBlock:
        cidr: 2001:8000::/17
    - ipBlock:
        cidr: 2003::/16
    - ipBlock:
        cidr: 2004::/14
    - ipBlock:
        cidr: 2008::/13
    - ipBlock:
        cidr: 2010::/12
    - ipBlock:
        cidr: 2020::/11
    - ipBlock:
        cidr: 2040::/10
    - ipBlock:
        cidr: 2080::/9
    - ipBlock:
        cidr: 2100::/8
    - ipBlock:
        cidr: 2200::/7
    - ipBlock:
        cidr: 2400::/6
        except:
        - 2600:2d00:0:4::/64
    - ipBlock:
        cidr: 2800::/5
    - ipBlock:
        cidr: 3000::/4
        except:
        - 3fff::/20
  podSelector:
    matchLabels:
      app.kubernetes.io/name: ntn-controller
  policyTypes:
  - Egress
