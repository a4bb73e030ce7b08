// Command app does what its arguments say, in order.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"example.com/app/cuda"
	"example.com/app/step"
)

func main() {
	runtime.LockOSThread()
	for _, arg := range os.Args[1:] {
		switch arg {
		case "probe", "fixed":
			step.Capture(arg == "probe")
		case "open":
			cuda.Call("cuStreamBeginCapture_v2", 0x100, 2)
		case "enter":
			cuda.Call("cuCtxSetCurrent", 0x1000, 0)
		case "leave":
			cuda.Call("cuCtxSetCurrent", 0, 0)
		case "query":
			cuda.Call("cuEventQuery", 0x200, 0)
		case "garbage":
			runtime.SetFinalizer(new([64]byte), func(*[64]byte) { cuda.Call("cuCtxSynchronize", 0, 0) })
		case "segfault":
			cuda.Call("cuStreamCreate", 8, 0)
		case "greet":
			fmt.Println("greeting:", os.Getenv("GREETING"))
		case "exit":
			os.Exit(0)
		case "fail":
			os.Exit(3)
		case "kill":
			syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case "sleep":
			time.Sleep(time.Minute)
		}
	}
}
