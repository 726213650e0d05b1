//go:build !linux

package main

import "fmt"

func reportPodDial(int) { fmt.Printf("\n%s: not measured, because it needs Linux\n", podWork) }

func inPod() bool { return false }
