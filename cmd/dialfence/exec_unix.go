//go:build unix

package main

import "syscall"

func init() { forwardedSignals = append(forwardedSignals, syscall.SIGUSR1, syscall.SIGUSR2) }
