package watch

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// signals keeps the command alive from start to end, so that it can always remove its
// folder. A signal belongs to the process in the foreground, if there is one.
// Otherwise it stops the preparations, and nothing more is started.
type signals struct {
	preparing context.Context // ends with such a signal
	caught    chan os.Signal

	mu         sync.Mutex
	foreground *os.Process
	early      syscall.Signal
}

func catchSignals() *signals {
	preparing, cancel := context.WithCancel(context.Background())
	s := &signals{preparing: preparing, caught: make(chan os.Signal, 1)}
	signal.Notify(s.caught, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	go func() {
		defer cancel()
		for got := range s.caught {
			s.mu.Lock()
			if s.foreground == nil {
				s.early, _ = got.(syscall.Signal)
				cancel()
			} else if got != os.Interrupt { // which the terminal has sent to the process too
				_ = s.foreground.Signal(got) // it may just have ended
			}
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *signals) release() {
	signal.Stop(s.caught)
	close(s.caught)
}

// start puts a process in the foreground, until finished is called.
func (s *signals) start(cmd *exec.Cmd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.preparing.Err(); err != nil {
		return err
	}
	err := cmd.Start()
	s.foreground = cmd.Process
	return err
}

func (s *signals) finished() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foreground = nil
}

// interruption returns the exit status for a signal that no process took, or 0.
func (s *signals) interruption() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.early == 0 {
		return 0
	}
	return signalStatus + int(s.early)
}
