import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Stands in for Amazon MSK's check of a token, by asking the issuer in test_bearer.py. */
public class MskStandIn implements AuthenticateCallbackHandler {
    record Accepted(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    public void handle(Callback[] callbacks) {
        for (var callback : callbacks) {
            if (callback instanceof OAuthBearerValidatorCallback asked) {
                var token = asked.tokenValue();
                try (var _ = URI.create(System.getProperty("msk.url") + token).toURL().openStream()) {
                    asked.token(new Accepted(token, Set.of(), System.currentTimeMillis() + 900_000, "role", null));
                } catch (IOException _) {
                    asked.error("invalid_token", null, null);
                }
            }
        }
    }

    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> logins) {}

    public void close() {}
}
