//go:build !linux

package main

import "fmt"

func reportPodDial(int) { fmt.Printf("\n%s: not measured, because it needs Linux\n", podWork) }

func inPod() bool { return false }

func reportExec(int) { fmt.Println("\ndialfence exec: not measured, because it needs Linux") }

func runExecRole(int) bool { return false }
