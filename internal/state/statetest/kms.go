package statetest

import (
	"crypto/rand"
	"net/http"
	"sync"
	"testing"
)

// locker stands in for encryption: a ciphertext is a ticket that only its issuer can exchange.
type locker map[string][]byte

func (l locker) encrypt(plaintext []byte) []byte {
	ticket := rand.Text()
	l[ticket] = plaintext
	return []byte(ticket)
}

// Vault serves a fake of HashiCorp Vault's transit engine, which checks VAULT_TOKEN.
func Vault(t testing.TB) Service {
	const token = "vault-token"
	keys := locker{}
	server := serve(t, &sync.Mutex{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		type message struct {
			Plaintext  []byte `json:"plaintext"`
			Ciphertext string `json:"ciphertext"`
		}
		switch request := decode[message](r); {
		case r.Header.Get("X-Vault-Token") != token:
			reply(w, http.StatusForbidden, map[string]any{"errors": []string{"permission denied"}})
		case r.URL.Path == "/v1/transit/encrypt/stacks":
			reply(w, http.StatusOK, map[string]any{"data": message{Ciphertext: string(keys.encrypt(request.Plaintext))}})
		case r.URL.Path == "/v1/transit/decrypt/stacks":
			reply(w, http.StatusOK, map[string]any{"data": message{Plaintext: keys[request.Ciphertext]}})
		default:
			http.NotFound(w, r)
		}
	}))
	return Service{URL: "hashivault://stacks", Env: map[string]string{"VAULT_ADDR": server.URL, "VAULT_TOKEN": token}}
}

// AWSKMS serves a fake of AWS's Key Management Service.
func AWSKMS(t testing.TB) Service {
	keys := locker{}
	server := serve(t, &sync.Mutex{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		type message struct{ Plaintext, CiphertextBlob []byte }
		switch request := decode[message](r); r.Header.Get("X-Amz-Target") {
		case "TrentService.Encrypt":
			reply(w, http.StatusOK, message{CiphertextBlob: keys.encrypt(request.Plaintext)})
		case "TrentService.Decrypt":
			reply(w, http.StatusOK, message{Plaintext: keys[string(request.CiphertextBlob)]})
		default:
			http.NotFound(w, r)
		}
	}))
	return Service{URL: "awskms://alias/stacks?region=us-east-1", Env: map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "kms-secret-key",
	}}
}
