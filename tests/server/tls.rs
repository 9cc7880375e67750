//! TLS for clients, and between the nodes of a cluster.

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use mooli_testkit::{Client, Cluster, Server, Value, encode, free_port, wait_until};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};

use crate::authority::Authority;
use crate::{program, refusal};

impl Authority {
    /// A server with a certificate from this authority, and its TLS port.
    fn start(&self, more: &[&str]) -> (Server, u16) {
        let port = free_port();
        let tls_port = format!("--tls-port {port}");
        let args =
            [&tls_port, "--tls-cert-file cert", "--tls-key-file key", "--tls-ca-cert-file ca"];
        let mut server = Server::stopped(program(), &[&args, more].concat());
        self.equip(&server.dir());
        server.restart();
        (server, port)
    }

    /// A client that trusts this authority, with a certificate from `signer`.
    fn connect(
        &self,
        port: u16,
        signer: Option<&Self>,
        version: &'static SupportedProtocolVersion,
    ) -> TlsClient {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[allow(deprecated, reason = "it chooses ring, as the server does")]
        let builder =
            ClientConfig::builder_with_protocol_versions(&[version]).with_root_certificates(roots);
        let config = match signer.map(Self::issue) {
            Some((certificate, key)) => {
                let key = key.serialize_der().try_into().unwrap();
                builder.with_client_auth_cert(vec![certificate.into()], key).unwrap()
            }
            None => builder.with_no_client_auth(),
        };
        let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        TlsClient(BufReader::new(StreamOwned::new(session.unwrap(), socket)))
    }
}

struct TlsClient(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl TlsClient {
    fn send(&mut self, commands: &[&[&[u8]]]) -> io::Result<()> {
        let mut bytes = Vec::new();
        commands.iter().for_each(|words| encode(&mut bytes, words));
        self.0.get_mut().write_all(&bytes)?;
        self.0.get_mut().flush()
    }

    fn is_served(&mut self) -> bool {
        self.send(&[&[b"PING"]])
            .and_then(|()| Value::read(&mut self.0))
            .is_ok_and(|reply| reply == "PONG")
    }
}

#[test]
fn replies_larger_than_the_socket_arrive_whole_before_the_close() {
    let authority = Authority::new();
    let (_server, port) = authority.start(&[]);
    let mut rng = fastrand::Rng::with_seed(1);
    let value: Vec<u8> = (0..1 << 20).map(|_| rng.u8(..)).collect();
    for version in [&TLS12, &TLS13] {
        let mut client = authority.connect(port, Some(&authority), version);
        client.send(&[&[b"SET", b"k", &value]]).unwrap();
        client.send(&[&[b"GET".as_slice(), b"k"] as &[_]; 16]).unwrap();
        client.send(&[&[b"QUIT"]]).unwrap();
        let mut read = || Value::read(&mut client.0).unwrap();
        assert_eq!(read(), "OK");
        assert!((0..16).all(|_| read().bytes() == value));
        assert_eq!(read(), "OK");
        assert_eq!(io::read_to_string(client.0).unwrap(), "");
    }
}

#[test]
fn clients_need_a_certificate_as_configured() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let (server, port) = authority.start(&[]);
    for (mode, served) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        assert_eq!(server.client().run(&format!("CONFIG SET tls-auth-clients {mode}")), "OK");
        let signers = [Some(&authority), None, Some(&stranger)];
        assert_eq!(
            signers.map(|signer| authority.connect(port, signer, &TLS13).is_served()),
            served,
            "{mode}"
        );
    }
    assert_eq!(server.client().run("CONFIG SET tls-protocols TLSv1.3"), "OK");
    assert!(!authority.connect(port, None, &TLS12).is_served());
    assert!(Client::tcp(port).unwrap().try_call(&["PING"]).is_err());
}

#[test]
fn certificates_are_reloaded_without_dropping_clients() {
    let (old, new) = (Authority::new(), Authority::new());
    let (server, port) = old.start(&[]);
    let mut connected = old.connect(port, Some(&old), &TLS13);
    assert!(connected.is_served());

    fs::write(server.dir().join("cert"), "damaged").unwrap();
    assert!(
        server
            .client()
            .run("CONFIG SET tls-cert-file cert")
            .error()
            .contains("Unable to update TLS")
    );
    assert!(old.connect(port, Some(&old), &TLS13).is_served());

    new.equip(&server.dir());
    assert_eq!(server.client().run("CONFIG SET tls-cert-file cert"), "OK");
    assert!(new.connect(port, Some(&new), &TLS13).is_served());
    assert!(!old.connect(port, Some(&old), &TLS13).is_served());
    assert!(connected.is_served());
}

#[test]
fn start_up_names_the_missing_file() {
    let port = format!("--tls-port {}", free_port());
    assert!(refusal(&[&port]).contains("tls-port needs tls-cert-file"));
    assert!(refusal(&[&port, "--tls-cert-file nowhere"]).contains("tls-cert-file nowhere: "));
}

#[test]
fn a_cluster_runs_over_tls_and_keeps_out_nodes_of_another_authority() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let node = |authority: &Authority| {
        let settings = format!(
            "--tls-port {} --tls-cert-file cert --tls-key-file key --tls-ca-cert-file ca \
             --tls-auth-clients no --tls-cluster yes --tls-replication yes",
            free_port()
        );
        let server = Cluster::node(
            &program(),
            &[Cluster::STEADY, &settings.split(' ').collect::<Vec<_>>()].concat(),
        );
        authority.equip(&server.dir());
        fs::write(server.dir().join("ca"), ours.0.pem()).unwrap();
        server
    };
    let mut cluster = Cluster::lone([node(&ours), node(&ours)]).form(1);
    let [tls_port, bus_port] =
        ["tls-port", "cluster-port"].map(|name| cluster.nodes[0].client().config(name));
    assert!(cluster.nodes[1].client().run("GET key").error().ends_with(&tls_port));

    cluster.adopt(node(&theirs));
    cluster.nodes[2].client().call(&["CLUSTER", "MEET", "127.0.0.1", &tls_port, &bus_port]);
    wait_until("it is refused", || cluster.nodes[0].output().contains("invalid peer certificate"));
    assert_eq!(cluster.nodes[0].client().run("CLUSTER NODES").text().lines().count(), 2);
}
