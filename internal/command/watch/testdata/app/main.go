// Command app does what its arguments say, in order.
package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"example.com/app/cuda"
	"example.com/app/step"
)

func main() {
	for _, arg := range os.Args[1:] {
		switch arg {
		case "probe", "fixed":
			step.Capture(arg == "probe")
		case "open":
			cuda.Call("cuStreamBeginCapture_v2", 0x100, 2)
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
