package wire

// StreamEndpoint is one way to carry a session's frames, as listed in session.ready.
type StreamEndpoint struct {
	Binding       string   `json:"binding"`
	URL           string   `json:"url,omitempty"`
	Signaling     string   `json:"signaling,omitempty"`
	Channels      []uint16 `json:"channels,omitempty"`
	MaxFrameBytes int      `json:"max_frame_bytes,omitempty"`
	// CertificateHashes are the hexadecimal SHA-256 digests of the certificates
	// that a webtransport endpoint may present.
	CertificateHashes []string `json:"x-awpedge.certificate_hashes,omitempty"`
}
