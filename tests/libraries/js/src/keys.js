// Keys that protect nothing, with what OpenSSL made of "message" with each. The RSA signature has PSS padding.

export default {
  rsa: {
    key: {
      kty: "RSA",
      n: "o4MeuKmxVyOrFH-r91NPZUgxElGF9je983JEoP0-P39XouTCjcCpKoAYm606D1SlSo56FTS-WTI9B87CjPPQup9JeJ4ILcifNgav2NLAyPj0La_j8bu5OaXuhvuPaKfMtdaVMqsKB3-J_tjoVPoCI50v7LIAk_2_P0E4HvVnnIzRQLl6GKubJoZs6KcASO1sqs_rm9wKLEJlDZMSDdMf1qWY_NbQwr3ooiotpXH2N7hcnP9P2sOr3hxXwLrAisnnv3IVw9nZ1FFl53CwZ0WFzQlsBT-m3G__oeHYkem7IzhnG2RN0T41Sj_divBYkLtc3cQt7Bb3RpzbSl9cOiSirw",
      e: "AQAB",
      d: "FgHzvxgRPJtvjzKV6JPdJ6fSpFa2U0ryX-i9MEvq4RdYf3NkdOQoVgY9XwAERK74Zl4MiXvQCOetoODlJ504tqhHdnASxWgaIbvprCMa--ciJQoRAea_NJv5oaUMisysTWcvLU1_FpObH7godn4wjoQ9azwUFCx-3Vp_srmwszhmaCOItlzMVRczzw_7Td53H3pSLkcut0iuTv-2Wz4P8scNU9XXL4di0IpXt1YTA5-9hGGsl04OvDKB9AFQorGyhbNJRPZN24BlB7XnhvvYTBqNw0SGc_cGHaDecjyGJ2tLjJC6qe7hwx4eJf5QGqr5cw5XRGNmVX2L728zp0g92Q",
      p: "0nyaOVz7hKcyKTaUvR3CU663_QRWctfeix_g_71MOWWCFCHzgEqeZZ8DEpD4DQHlzzG98JfLl6MH6lIYg-PZvRISCpOzEW7hTBFJZC-MNXKuQDP5Ls0_EZ8XJPhgjCKDpR4COqjsrwolFyNkulcc-hS9BhA3LkKydKvLILW9wDk",
      q: "xt5DXF2D7Mk5N_o6Axx9Y-l7ccxiiY4EQRofhfbp4TLLUUQ5VyI0o78k82CUGSJ4xx8JmhcXxSXGeWw8iMH6KJhvtjQxcG5FzhNr2JnvEv3pBWM5cjTx4amRfeaZsNSUTVz_k5XwVoEKWHcUBkA5SxZ3G_BJU-KHb_NdCNhLKic",
      dp: "fs1Tt4T9fM-gl1VrS3a3D-SssH9BeRP03ElLKaWnWth9AZXmdH3_aGbf2fp9hJCFGkn0DBHWM7aiWRY18JZ-ILnXJooOEU2D6mhrlzBRvg0lTkZBMmGxQfNeZQZAW4ubVQh7_UywsU5iQ8strlg2e62spg90vqitiz3HNCBofHk",
      dq: "h0pkFy1Dd845T_y6hK1YHKWVpoh-LMhh2oxUD8Y3vE3bBfFc9Qs_NnruP2hfuG28LvLNjHfTYvrc-HQLBpq4fe-eaB0_2RYcBSMvRk8K1yfH5DNpvGmKeJPsd_NucV9dePggox3pQGBPUnnINKxyjcO9ylMA_8FnlGDC1SaYlBc",
      qi: "0S9qDnEk3vKCyK4rPn3wIPIvAnayBB1oDdM4ZuWn_BjmW9A_hRtfgOdEsXeqHJrrv63enp2WfuFExB2WQu356z3f49qohVVluhLMcC37HJsTyKFgDqNZWpl02PEepYslZKAIgtSh_bypvANSKk9d_lSzjmDTGryA7LWwXuRNU98",
    },
    signature:
      "oVjblDTC4YbbvBPxUSfwezc6uQJuoV6BmJ1ZS6O0cDcUlLK4U6KcAhKnLFKKX9DAwOzOXlg+i7Voc/M0Ts8FZlKcQynrRHMYILvSHFG/8wcU9JDRZQ1K5TevjvA2j/jAIo1IvGxw14hbkmlTvmh/UkRjgiw2lHDrwp3AGmYgEn/NVO2+39g/DB69boX3h6Ette5+PjCz4US8rk/QcBd4BRnGDY2VZA10Y0IF6iBQ59Up4E08pCR1VWq5rApapqMFA9uyad5VwqDiBRsrWc9a+PF4o/ILuiOb1BfOqrsrRgYABkavyj1nEqezFvxH/tQrkFAp6YpXO4NBOEwCswbIkg==",
    encrypted:
      "QLf2PuEycxbRmpSNzx9EK2OhMsjEbIK+EnyIMC7Z3mGZogYfAaUI15UBQ61AHcmtJLAeIEW/oOkTdmtul1Msb7v+Z3jGJOYX4omo4IIbzmj4iXB8w26fu9Z91OCAl58QNA199b66trRM41NR8JuzDW66q14+wNZAWI0CQfj+mvilZhv+RagZO0foQ6WG4biyUWrGt+/PS+feLpvYt6dm5WT8cUMLSKDaB6l96aEz3/y+Wb/Adj5VQAwblR3iMyFTfVoEktrmW3gw4RTzO6hC7I7SYJ+iknFvAL0C60QSwKbNI+pEFyrkKDM2mXAgfHP4/dG9EP8RFexhWzIhAUpYjg==",
  },
  ec: {
    key: {
      kty: "EC",
      x: "M9cHlZ4Z5o36LPKiv_iwcP5ugaCwhBHUjj0N9TDZAVw",
      y: "X3L00g6iAzq3xyRGuP0tO-2rVfj51yW6ZhJVsrXy16w",
      crv: "P-256",
      d: "MeTGIT5plnq5JUdVen8_767med3hJWonU5zoU9qi1Yo",
    },
    signature: "MEQCIBvy9F2ecZQjFWmZY2+rcTsFXOzsQP3PgnqKON1TkaJFAiByByJdO+ibBS19MXdFYL/3Uimsetkj+JneQVcZ/bYvag==",
  },
  ed25519: {
    key: {
      crv: "Ed25519",
      d: "kGSFCOJEd1fIcELKZ4MEjccSLn7-DrjsC8IHYDQ_1Tg",
      x: "-y1gwAWt4YMpaNBSFZ4_KqbLO6g_0gWLzawYRdpbXVU",
      kty: "OKP",
    },
    signature: "oAV6g9z/51hCM7w1TJzPTIqJ6oFavU+ylUUXCqjvMtA/T8KWV9xxO5/8D2ZveT8vfYiNNwwNUGStrL03UoZiAQ==",
  },
};
