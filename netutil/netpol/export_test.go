package netpol

var ServiceBackends = serviceBackends
