package secrecy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMasking(t *testing.T) {
	const url = "postgres://app:Pw%40222x@db/x"
	for name, c := range map[string]struct {
		set        Set
		text, want string
	}{
		"each line":                {Of("secret-and-more\ntrue\n  second line\n"), "secret-and-more true second line", "[secret] true [secret]"},
		"one that holds another":   {append(Of("hunter2"), Of("hunter2-and-more")...), "hunter2-and-more hunter2", "[secret] [secret]"},
		"the mask's own word":      {Of("secret"), "[secret] secret", "[secret] [secret]"},
		"short config":             {OfConfig("abc", "ab", "True"), "abc ab True", "[secret] ab True"},
		"a short variable":         {OfVariable("DB_PASSWORD", "5432"), "port 5432", "port 5432"},
		"a variable by its name":   {OfEnviron([]string{"API_KEY=key=value", "REGION=eu-west-1"}), "key=value eu-west-1", "[secret] eu-west-1"},
		"a plain URL":              {OfVariable("DATABASE_URL", url), url + " Pw@222x", "postgres://app:[secret]@db/x [secret]"},
		"a secret URL":             {Of(url + "\n"), url + " Pw%40222x Pw@222x", "[secret] [secret] [secret]"},
		"a URL in secret config":   {OfConfig(`{"db": "` + url + `"}`), "password Pw@222x", "password [secret]"},
		"a JDBC URL":               {Of("jdbc:postgresql://db/x?user=a&password=Pw222x"), "Pw222x", "[secret]"},
		"a connection string":      {append(Of("host=db password='Pw 222x'"), Of("Server=db;Pwd=Pw333x;")...), "Pw 222x, Pw333x", "[secret], [secret]"},
		"a short password":         {InURLs("redis://app:abc@db"), "redis://app:abc@db abc", "redis://[secret]@db abc"},
		"a password that is shown": {InURLs("postgres://app:postgres@db"), "postgresql:Role at app:postgres@db", "postgresql:Role at [secret]@db"},
		"an unknown URL":           {nil, "at amqp://guest:a@b@mq/x.", "at amqp://guest:[secret]@mq/x."},
		"no password":              {nil, `["http://host:80","a@b"] https://host:8443/@scope ssh://git@host:22`, `["http://host:80","a@b"] https://host:8443/@scope ssh://git@host:22`},
		"a redacted URL":           {nil, Redact(url), "postgres://app:[credential]@db/x"},
	} {
		mask := c.set.Masker()
		assert.Equal(t, c.want, mask(c.text), name)
		assert.Equal(t, c.want, mask(c.want), name)
	}
}

func TestHideMasksForTheWholeProcess(t *testing.T) {
	OfConfig("mysql://root:only-in-this-test@db", "secret").Hide()
	assert.Equal(t, "[secret] [secret] http://a:[secret]@b", Mask(Mask("only-in-this-test secret http://a:other@b")))
}
