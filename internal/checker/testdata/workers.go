// Goroutines, locks, a channel and a deferred call.
package p

import "sync"

var (
	cudaGraphLaunch      func(exec, stream uintptr) int32
	cudaGraphExecDestroy func(exec uintptr) int32
)

type Server struct {
	mu           sync.Mutex
	exec, stream uintptr
}

func (s *Server) Serve(jobs chan int) {
	var wg sync.WaitGroup
	defer cudaGraphExecDestroy(s.exec)
	for range 2 {
		wg.Go(func() {
			for range jobs {
				s.mu.Lock()
				cudaGraphLaunch(s.exec, s.stream)
				s.mu.Unlock()
			}
		})
	}
	wg.Wait()
}
