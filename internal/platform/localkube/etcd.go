package localkube

import (
	"context"
	"errors"
	"net/url"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
)

func (cp *ControlPlane) startEtcd(ctx context.Context) (err error) {
	cfg := embed.NewConfig()
	cfg.Dir = cp.path("etcd")
	cfg.UnsafeNoFsync = cp.opts.Disposable
	cfg.ListenPeerUrls = nil // a single member needs no peer port
	cfg.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
	cfg.AdvertiseClientUrls = cfg.ListenClientUrls
	cfg.ClientTLSInfo = transport.TLSInfo{
		CertFile: cp.path("etcd.crt"), KeyFile: cp.path("etcd.key"),
		TrustedCAFile: cp.path("etcd-ca.crt"), ClientCertAuth: true,
	}
	cfg.EnableGRPCGateway = false
	cfg.TickMs, cfg.ElectionMs = 20, 100 // alone, it wins its election at once
	cfg.LogLevel, cfg.LogOutputs = "error", []string{cp.freshLog("etcd")}
	if err := writeFile(cfg.LogOutputs[0], nil); err != nil { // etcd would create it readable by all
		return err
	}
	if cp.etcd, err = embed.StartEtcd(cfg); err != nil {
		return err
	}
	select {
	case <-cp.etcd.Server.ReadyNotify():
		cp.supervise("etcd", cp.etcd.Server.StopNotify())
		return nil
	case <-cp.etcd.Server.StopNotify():
		return errors.New("it stopped before it was ready")
	case <-ctx.Done():
		return ctx.Err()
	}
}
