package redistest

import (
	"bytes"
	"net"
	"time"
)

// Relay returns a loopback port that leads to the server. For each client it connects to the server, and
// has pass carry the traffic between the two.
func (s *Server) Relay(pass func(client, server net.Conn)) (port int) {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", s.Addr)
			if err != nil {
				_ = client.Close()
				return
			}
			go pass(client, server)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

// SlowLink is a Relay with a round trip of so long. Like a real link it delays what is sent, and keeps its spacing.
func (s *Server) SlowLink(roundTrip time.Duration) (port int) {
	s.t.Helper()
	return s.Relay(func(client, server net.Conn) {
		go delay(client, server, roundTrip/2)
		delay(server, client, roundTrip/2)
	})
}

func delay(from, to net.Conn, by time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underWay := make(chan packet, 1<<14)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- packet{time.Now().Add(by), bytes.Clone(buffer[:n])}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}
